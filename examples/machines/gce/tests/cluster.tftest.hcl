mock_provider "google" {}

variables {
  image        = "europe-west4-docker.pkg.dev/example/ml/rayflake:1.0"
  project      = "example"
  token_secret = "rayflake-token"
  machines     = 3
}

run "cluster" {
  assert {
    condition = [
      for each in google_compute_instance.machine : regex("HEAD='(.*?)'", each.metadata_startup_script)[0]
    ] == ["", "10.10.0.10", "10.10.0.10"]
    error_message = "The first machine must start a cluster, and the others join it."
  }
  assert {
    condition     = one(google_compute_instance.machine[0].network_interface).network_ip == "10.10.0.10"
    error_message = "The head must have the address that the workers are given."
  }
  assert {
    condition     = alltrue([for each in google_compute_instance.machine : length(one(each.network_interface).access_config) == 0])
    error_message = "No machine may have a public address."
  }
  assert {
    condition = setunion(
      google_compute_firewall.peers.source_ranges, google_compute_firewall.ssh_through_iap.source_ranges
    ) == toset(["10.10.0.0/20", "35.235.240.0/20"])
    error_message = "Only the subnet and Identity-Aware Proxy may connect."
  }
  assert {
    condition     = strcontains(google_compute_instance.machine[0].metadata_startup_script, "--quiet 'europe-west4-docker.pkg.dev'")
    error_message = "The machines must log in to the image's registry."
  }
}

run "text_that_would_reach_the_shell" {
  command = plan
  variables {
    image        = "rayflake'; true '"
    token_secret = "it's"
  }
  expect_failures = [var.image, var.token_secret]
}
