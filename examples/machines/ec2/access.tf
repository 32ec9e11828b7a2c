# Who may reach the machines (only each other), and what they may reach. You get in through Systems Manager.

data "aws_subnet" "cluster" {
  id = var.subnet_id
}

data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

resource "aws_security_group" "cluster" {
  name_prefix = "${var.name}-"
  description = "Ray cluster"
  vpc_id      = data.aws_subnet.cluster.vpc_id
}

# EFA isn't IP, so no address range matches it: the group must name itself, for all traffic, in both directions.
resource "aws_vpc_security_group_ingress_rule" "peers" {
  security_group_id            = aws_security_group.cluster.id
  referenced_security_group_id = aws_security_group.cluster.id
  ip_protocol                  = "-1"
}

resource "aws_vpc_security_group_egress_rule" "peers" {
  security_group_id            = aws_security_group.cluster.id
  referenced_security_group_id = aws_security_group.cluster.id
  ip_protocol                  = "-1"
}

resource "aws_vpc_security_group_egress_rule" "https" {
  security_group_id = aws_security_group.cluster.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_iam_role" "machine" {
  name_prefix = "${var.name}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "managed" {
  # Not AmazonSSMManagedInstanceCore, which may read every parameter of the account.
  for_each = toset(["AmazonEC2ContainerRegistryReadOnly", "AmazonSSMManagedEC2InstanceDefaultPolicy"])

  role       = aws_iam_role.machine.name
  policy_arn = "arn:${data.aws_partition.current.partition}:iam::aws:policy/${each.key}"
}

resource "aws_iam_role_policy" "read_token" {
  role = aws_iam_role.machine.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow"
      Action = "ssm:GetParameter"
      Resource = join(":", [
        "arn", data.aws_partition.current.partition, "ssm", data.aws_region.current.region,
        data.aws_caller_identity.current.account_id, "parameter${var.token_parameter}",
      ])
    }]
  })
}

resource "aws_iam_instance_profile" "machine" {
  name_prefix = "${var.name}-"
  role        = aws_iam_role.machine.name
}
