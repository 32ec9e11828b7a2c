# Who may reach the machines (each other, and you through Identity-Aware Proxy), and what they may reach.

resource "google_compute_network" "cluster" {
  name                    = var.name
  auto_create_subnetworks = false
  mtu                     = 8896
}

resource "google_compute_subnetwork" "cluster" {
  name                     = var.name
  network                  = google_compute_network.cluster.id
  ip_cidr_range            = "10.10.0.0/20"
  private_ip_google_access = true
}

resource "google_compute_router" "cluster" {
  name    = var.name
  network = google_compute_network.cluster.id
}

resource "google_compute_router_nat" "cluster" {
  name                               = var.name
  router                             = google_compute_router.cluster.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

resource "google_compute_firewall" "peers" {
  name          = "${var.name}-peers"
  network       = google_compute_network.cluster.id
  source_ranges = [google_compute_subnetwork.cluster.ip_cidr_range]

  allow {
    protocol = "all"
  }
}

resource "google_compute_firewall" "ssh_through_iap" {
  name          = "${var.name}-ssh-through-iap"
  network       = google_compute_network.cluster.id
  source_ranges = ["35.235.240.0/20"]

  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

resource "google_service_account" "machine" {
  account_id = "${var.name}-node"
}

resource "google_project_iam_member" "read_images" {
  project = var.project
  role    = "roles/artifactregistry.reader"
  member  = "serviceAccount:${google_service_account.machine.email}"
}

resource "google_secret_manager_secret_iam_member" "read_token" {
  secret_id = var.token_secret
  role      = "roles/secretmanager.secretAccessor"
  member    = "serviceAccount:${google_service_account.machine.email}"
}
