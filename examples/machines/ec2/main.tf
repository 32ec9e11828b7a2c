# A Ray cluster on EC2, with every EFA device of the type attached. Checked with mocks only: it was never applied.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }
}

data "aws_ec2_instance_type" "machine" {
  instance_type = var.instance_type
}

# It has Docker, NVIDIA's driver and container toolkit, and EFA's kernel module.
data "aws_ssm_parameter" "ami" {
  name = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
}

data "aws_region" "current" {}

locals {
  type        = data.aws_ec2_instance_type.machine
  efa_devices = local.type.efa_supported && var.efa != false ? local.type.efa_maximum_interfaces : 0
  # Where a type has more cards than EFA devices, it is the first card that lacks one.
  efa_cards = range(local.type.maximum_network_cards - local.efa_devices, local.type.maximum_network_cards)

  boot = {
    image           = var.image
    ecr             = try(regex("^(?P<host>\\d+\\.dkr\\.ecr\\.(?P<region>[^.]+)\\.[^/]+)/", var.image), null)
    region          = data.aws_region.current.region
    token_parameter = var.token_parameter
    require         = join(",", compact([length(local.type.gpus) > 0 ? "gpu" : "", local.efa_devices > 0 ? "efa" : ""]))
    start_node      = filebase64("${path.module}/../start-node.sh")
  }
}

# Reserved machines have their place already, and a new group could not be sure of them.
resource "aws_placement_group" "cluster" {
  count = var.reservation == null ? 1 : 0

  name     = var.name
  strategy = "cluster"
}

resource "aws_launch_template" "machine" {
  name_prefix   = "${var.name}-"
  image_id      = data.aws_ssm_parameter.ami.insecure_value
  instance_type = var.instance_type

  iam_instance_profile {
    arn = aws_iam_instance_profile.machine.arn
  }

  dynamic "placement" {
    for_each = var.reservation == null ? aws_placement_group.cluster[*].name : compact([var.reservation.placement_group])
    content {
      group_name = placement.value
    }
  }

  dynamic "capacity_reservation_specification" {
    for_each = var.reservation[*].id
    content {
      capacity_reservation_target {
        capacity_reservation_id = capacity_reservation_specification.value
      }
    }
  }

  dynamic "instance_market_options" {
    for_each = [for each in var.reservation[*] : each if each.capacity_block]
    content {
      market_type = "capacity-block"
    }
  }

  metadata_options {
    http_tokens = "required"
  }

  block_device_mappings {
    device_name = "/dev/sda1"
    ebs {
      volume_size = 300
      volume_type = "gp3"
      encrypted   = true
    }
  }

  network_interfaces {
    network_card_index          = 0
    device_index                = 0
    subnet_id                   = var.subnet_id
    security_groups             = [aws_security_group.cluster.id]
    associate_public_ip_address = local.efa_devices > 0 ? null : false # With several interfaces EC2 gives none.
    delete_on_termination       = true
  }

  dynamic "network_interfaces" {
    for_each = local.efa_cards
    content {
      interface_type        = "efa-only"
      network_card_index    = network_interfaces.value
      device_index          = network_interfaces.value == 0 ? 1 : 0
      subnet_id             = var.subnet_id
      security_groups       = [aws_security_group.cluster.id]
      delete_on_termination = true
    }
  }

  # A new release of the AMI must not replace machines that are training.
  lifecycle {
    ignore_changes = [image_id]

    # With any other image, the machines would be paid for and never start Ray.
    precondition {
      condition     = local.efa_devices == 0 || var.efa == true || contains(regexall("[a-z0-9]+", lower(var.image)), "efa")
      error_message = "This type has EFA, which needs the ec2-efa image, and the image's name doesn't say that it is one. Pass -var efa=true if it is, or -var efa=false to train over TCP."
    }
  }

  # The boot script runs once, so what it needs must be there first.
  depends_on = [
    aws_iam_role_policy.read_token,
    aws_iam_role_policy_attachment.managed,
    aws_vpc_security_group_egress_rule.https,
  ]
}

resource "aws_instance" "head" {
  user_data                   = templatefile("${path.module}/boot.sh.tftpl", merge(local.boot, { head = "" }))
  user_data_replace_on_change = true
  tags                        = { Name = "${var.name}-head" }

  launch_template {
    id      = aws_launch_template.machine.id
    version = aws_launch_template.machine.latest_version
  }
}

resource "aws_instance" "worker" {
  count = var.machines - 1

  user_data = templatefile("${path.module}/boot.sh.tftpl", merge(local.boot, { head = aws_instance.head.private_ip }))

  user_data_replace_on_change = true
  tags                        = { Name = "${var.name}-worker-${count.index + 1}" }

  launch_template {
    id      = aws_launch_template.machine.id
    version = aws_launch_template.machine.latest_version
  }
}

output "dashboard_tunnel" {
  description = "Brings the dashboard and the job API to 127.0.0.1:8265."
  value = join(" ", [
    "aws ssm start-session --target ${aws_instance.head.id}",
    "--document-name AWS-StartPortForwardingSession --parameters portNumber=8265,localPortNumber=8265",
  ])
}

output "role" {
  description = "Give this role access to your data and checkpoints."
  value       = aws_iam_role.machine.name
}
