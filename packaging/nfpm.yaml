# The program in this folder fills the variables in, and runs nfpm in a folder that it has staged.
name: edged
version: ${VERSION}
version_schema: none
arch: ${ARCHITECTURE}
section: video
priority: optional
maintainer: The edged project <edged@localhost>
description: |-
  tells an MQTT broker what a camera sees
  A service that classifies zones of cameras' pictures, on the GPU or the CPU,
  and publishes their labels, with discovery for Home Assistant.
depends:
  - ${LIBRARIES}
  - ca-certificates
  - gstreamer1.0-plugins-base
  - libvulkan1
  - systemd
suggests: [gstreamer1.0-libcamera, gstreamer1.0-plugins-good, mesa-vulkan-drivers, e2fsprogs, fdisk, xz-utils]
umask: 0o022
contents:
  - {src: usr, dst: /usr, type: tree}
scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm
deb:
  compression: zstd
  fields:
    Edged-Distribution: ${DISTRIBUTION}
