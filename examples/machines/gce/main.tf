# A Ray cluster on Compute Engine. NCCL uses TCP between machines. Checked with mocks only: it was never applied.

terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "~> 7.33" }
  }
}

provider "google" {
  project = var.project
  region  = local.region
}

locals {
  region       = regex("^(.+)-[a-z]+$", var.zone)[0]
  head_address = cidrhost(google_compute_subnetwork.cluster.ip_cidr_range, 10)
}

resource "google_compute_instance" "machine" {
  count = var.machines

  name         = count.index == 0 ? "${var.name}-head" : "${var.name}-worker-${count.index}"
  zone         = var.zone
  machine_type = var.machine_type
  metadata     = { enable-oslogin = "TRUE" }

  metadata_startup_script = templatefile("${path.module}/boot.sh.tftpl", {
    image             = var.image
    artifact_registry = try(regex("^([a-z0-9-]+-docker\\.pkg\\.dev)/", var.image)[0], null)
    token_secret      = var.token_secret
    head              = count.index == 0 ? "" : local.head_address
    start_node        = filebase64("${path.module}/../start-node.sh")
  })

  boot_disk {
    initialize_params {
      # It has NVIDIA's container toolkit, and driver 580, the oldest that runs CUDA 13.
      image = "deeplearning-platform-release/common-cu129-ubuntu-2404-nvidia-580"
      size  = 300
      type  = "pd-balanced"
    }
  }

  # Without an access_config block there is no public address.
  network_interface {
    subnetwork = google_compute_subnetwork.cluster.id
    network_ip = cidrhost(google_compute_subnetwork.cluster.ip_cidr_range, 10 + count.index)
    nic_type   = "GVNIC"
  }

  scheduling {
    on_host_maintenance = "TERMINATE" # A machine with GPUs can't be migrated.
  }

  service_account {
    email  = google_service_account.machine.email
    scopes = ["cloud-platform"]
  }

  depends_on = [
    google_compute_router_nat.cluster,
    google_project_iam_member.read_images,
    google_secret_manager_secret_iam_member.read_token,
  ]
}

output "dashboard_tunnel" {
  description = "Brings the dashboard and the job API to 127.0.0.1:8265."
  value = join(" ", [
    "gcloud compute ssh ${google_compute_instance.machine[0].name} --project ${var.project} --zone ${var.zone}",
    "--tunnel-through-iap -- -N -L 8265:127.0.0.1:8265",
  ])
}

output "service_account" {
  description = "Give this account access to your data and checkpoints."
  value       = google_service_account.machine.email
}
