variable "image" {
  description = "The ec2 image, or ec2-efa for a type with EFA."
  type        = string
  validation {
    condition     = can(regex("^[a-zA-Z0-9][a-zA-Z0-9._/:@-]*$", var.image))
    error_message = "Use an image reference, such as registry.example.com/rayflake:1.0."
  }
}

variable "subnet_id" {
  description = "A private subnet that reaches the registry and Systems Manager, through NAT or VPC endpoints."
  type        = string
}

variable "token_parameter" {
  description = "The SecureString parameter that holds Ray's token. The machines read it, so it never enters the state."
  type        = string
  validation {
    condition     = can(regex("^/[a-zA-Z0-9._/-]+$", var.token_parameter))
    error_message = "Use a parameter's full name, such as /rayflake/token."
  }
}

variable "name" {
  type    = string
  default = "rayflake"
}

variable "instance_type" {
  type    = string
  default = "p4d.24xlarge"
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
