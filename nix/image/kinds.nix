# The images that a project can be built as.
{
  eks = { platform = "eks"; efa = false; };
  ec2 = { platform = "ec2"; efa = false; };
}
