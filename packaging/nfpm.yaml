# scripts/package sets the variables.
name: gsymfs
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The gsymfs authors
license: Apache-2.0
description: |-
  Symbolizer that serves inline frames as a file system
  Mounts a folder of binaries, shows each as a GSYM file, and turns code
  addresses into functions, source lines and inlined calls.
depends: [fuse3]
contents:
  - {src: "${TREE}/bin/gsymfs", dst: /usr/bin/gsymfs, expand: true}
  - {src: ../bin/gsymfs, dst: /usr/sbin/mount.fuse.gsymfs, type: symlink}
  - {src: "${TREE}/libexec/gsymfs", dst: /usr/libexec/gsymfs, type: tree, expand: true}
  - {src: "${TREE}/share", dst: /usr/share, type: tree, expand: true}
  - {src: packaging/gsymfs.service, dst: /usr/lib/systemd/system/gsymfs.service}
  - {src: packaging/gsymfs.default, dst: /etc/default/gsymfs, type: config|noreplace}
