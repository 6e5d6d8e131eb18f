# With any other data source, cloud-init would go looking for a metadata service.
datasource_list: [NoCloud, None]
network: { config: disabled }

# An RSA key takes longer to make than the rest of the boot.
ssh_genkeytypes: [ed25519, ecdsa]

# Without the modules for disks, clocks, locales and apt sources, which fail here or undo the lab's set-up.
cloud_init_modules: [bootcmd, write-files, set_hostname, update_hostname, ca-certs, users-groups, ssh]
cloud_config_modules: [runcmd]
cloud_final_modules:
  - package-update-upgrade-install
  - write-files-deferred
  - scripts-per-once
  - scripts-per-boot
  - scripts-per-instance
  - scripts-user
  - final-message
