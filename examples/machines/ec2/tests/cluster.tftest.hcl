mock_provider "aws" {
  mock_data "aws_ec2_instance_type" {
    defaults = {
      efa_supported          = true
      efa_maximum_interfaces = 4
      maximum_network_cards  = 4
      gpus                   = [{ count = 8, manufacturer = "NVIDIA", memory_size = 40960, name = "A100" }]
    }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_resource "aws_iam_instance_profile" {
    defaults = { arn = "arn:aws:iam::123456789012:instance-profile/rayflake" }
  }
  mock_resource "aws_launch_template" {
    defaults = { id = "lt-0123456789abcdef0", latest_version = 1 }
  }
  mock_resource "aws_instance" {
    defaults = { private_ip = "10.0.0.5" }
  }
}

variables {
  image           = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/rayflake:1.0-efa"
  subnet_id       = "subnet-0123456789abcdef0"
  token_parameter = "/rayflake/token"
  machines        = 3
}

run "efa_cluster" {
  assert {
    condition = [
      for each in aws_launch_template.machine.network_interfaces : "${each.network_card_index}/${each.device_index}"
      if each.interface_type == "efa-only"
    ] == ["0/1", "1/0", "2/0", "3/0"]
    error_message = "Each network card needs its EFA device."
  }
  assert {
    condition     = one(aws_launch_template.machine.placement).group_name == one(aws_placement_group.cluster).name
    error_message = "The machines must be in the placement group."
  }
  assert {
    condition = alltrue([
      for rule in [aws_vpc_security_group_ingress_rule.peers, aws_vpc_security_group_egress_rule.peers] :
      rule.referenced_security_group_id == aws_security_group.cluster.id && rule.ip_protocol == "-1" && rule.cidr_ipv4 == null
    ])
    error_message = "The group must admit itself, and only itself."
  }
  assert {
    condition     = strcontains(aws_instance.head.user_data, "HEAD='' REQUIRE='gpu,efa'")
    error_message = "The head must start a cluster, after checking its GPUs and EFA."
  }
  assert {
    condition     = [for each in aws_instance.worker : strcontains(each.user_data, "HEAD='10.0.0.5'")] == [true, true]
    error_message = "Two workers must join the head."
  }
  assert {
    condition     = strcontains(aws_instance.head.user_data, "get-login-password --region 'eu-west-1'")
    error_message = "The machines must log in to the image's registry."
  }
}

run "type_without_efa_and_a_public_image" {
  variables {
    image = "registry.example.com/rayflake:1.0"
  }
  override_data {
    target = data.aws_ec2_instance_type.machine
    values = { efa_supported = false, maximum_network_cards = 1, gpus = [] }
  }
  assert {
    condition     = one(aws_launch_template.machine.network_interfaces).associate_public_ip_address == "false"
    error_message = "There must be one interface, with no public address."
  }
  assert {
    condition     = strcontains(aws_instance.head.user_data, "REQUIRE=''") && !strcontains(aws_instance.head.user_data, "docker login")
    error_message = "There is nothing to require, and no registry to log in to."
  }
}

run "an_image_that_may_lack_efa" {
  command = plan
  variables {
    image = "registry.example.com/rayflake:1.0"
  }
  expect_failures = [aws_launch_template.machine]
}

run "the_users_word_that_it_has_efa" {
  variables {
    image = "registry.example.com/rayflake:1.0"
    efa   = true
  }
  assert {
    condition     = strcontains(aws_instance.head.user_data, "REQUIRE='gpu,efa'")
    error_message = "The machines must check their EFA."
  }
}

run "tcp_on_a_type_with_efa" {
  variables {
    image = "registry.example.com/rayflake:ec2"
    efa   = false
  }
  assert {
    condition     = length(aws_launch_template.machine.network_interfaces) == 1 && strcontains(aws_instance.head.user_data, "REQUIRE='gpu'")
    error_message = "The machines must neither get EFA devices nor require them."
  }
}

run "capacity_block" {
  variables {
    reservation = { id = "cr-0123456789abcdef0", capacity_block = true }
  }
  assert {
    condition     = aws_launch_template.machine.capacity_reservation_specification[0].capacity_reservation_target[0].capacity_reservation_id == "cr-0123456789abcdef0"
    error_message = "The machines must name the block."
  }
  assert {
    condition     = one(aws_launch_template.machine.instance_market_options).market_type == "capacity-block"
    error_message = "A Capacity Block is a market of its own."
  }
  assert {
    condition     = length(aws_placement_group.cluster) + length(aws_launch_template.machine.placement) == 0
    error_message = "A Capacity Block takes no placement group."
  }
}

run "reservation_in_a_placement_group" {
  variables {
    reservation = { id = "cr-0123456789abcdef0", placement_group = "reserved" }
  }
  assert {
    condition     = one(aws_launch_template.machine.placement).group_name == "reserved" && length(aws_placement_group.cluster) == 0
    error_message = "The machines must be in the reservation's own group."
  }
  assert {
    condition     = length(aws_launch_template.machine.capacity_reservation_specification) == 1 && length(aws_launch_template.machine.instance_market_options) == 0
    error_message = "An ordinary reservation is named, and bought on demand."
  }
}

run "block_in_a_placement_group" {
  command = plan
  variables {
    reservation = { id = "cr-0123456789abcdef0", capacity_block = true, placement_group = "reserved" }
  }
  expect_failures = [var.reservation]
}

run "text_that_would_reach_the_shell" {
  command = plan
  variables {
    image           = "rayflake'; true '"
    token_parameter = "/it's"
  }
  expect_failures = [var.image, var.token_parameter]
}
