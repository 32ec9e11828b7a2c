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

variable "efa" {
  description = "For a type with EFA: false to train over TCP, or true for an ec2-efa image whose name doesn't say so."
  type        = bool
  default     = null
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

variable "reservation" {
  description = "A capacity reservation or Capacity Block in the subnet's zone, and the placement group that it was made in, if any."
  type        = object({ id = string, capacity_block = optional(bool, false), placement_group = optional(string) })
  default     = null
  validation {
    condition     = var.reservation == null || can(regex("^cr-[0-9a-f]{8,17}$", var.reservation.id))
    error_message = "Use a reservation's id, such as cr-0123456789abcdef0."
  }
  validation {
    condition     = !try(var.reservation.capacity_block && var.reservation.placement_group != null, false)
    error_message = "EC2 places a Capacity Block's machines itself. Leave placement_group out."
  }
}
