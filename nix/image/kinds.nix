# The images that a project can be built as.
{
  eks = { platform = "eks"; efa = false; };
  ec2 = { platform = "ec2"; efa = false; };
  eks-efa = { platform = "eks"; efa = true; };
  ec2-efa = { platform = "ec2"; efa = true; };
}
