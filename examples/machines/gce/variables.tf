variable "image" {
  description = "The ec2 image, which has nothing that is particular to AWS."
  type        = string
  validation {
    condition     = can(regex("^[a-zA-Z0-9][a-zA-Z0-9._/:@-]*$", var.image))
    error_message = "Use an image reference, such as registry.example.com/rayflake:1.0."
  }
}

variable "project" {
  type = string
}

variable "token_secret" {
  description = "The secret in Secret Manager that holds Ray's token. The machines read it, so it never enters the state."
  type        = string
  validation {
    condition     = can(regex("^[a-zA-Z0-9_-]+$", var.token_secret))
    error_message = "Use the secret's short name, such as rayflake-token."
  }
}

variable "name" {
  type    = string
  default = "rayflake"
}

variable "zone" {
  type    = string
  default = "us-central1-a"
}

variable "machine_type" {
  description = "A type that comes with its GPUs, such as those of the G2 and A2 series."
  type        = string
  default     = "g2-standard-24"
}

variable "machines" {
  description = "How many machines train. The first is also the head."
  type        = number
  default     = 2
  validation {
    condition     = var.machines >= 1 && floor(var.machines) == var.machines
    error_message = "Use a whole number, 1 or more."
  }
}
