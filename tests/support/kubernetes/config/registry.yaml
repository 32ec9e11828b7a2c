version: 0.1
log:
  level: warn
http:
  addr: $registry
storage:
  filesystem:
    rootdirectory: $image_store/registry
