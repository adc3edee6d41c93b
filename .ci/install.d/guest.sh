#!/bin/bash
# Installs QEMU, and unpacks Debian's kernels for testdata/guest/run.
set -euo pipefail

DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
	qemu-system-x86 busybox-static debootstrap e2fsprogs xz-utils bubblewrap >/dev/null

# unpack SERIES METAPACKAGE keeps the kernel that the metapackage stands for, and
# its overlayfs module.
unpack() {
	local kernel=.ci/cache/kernels/$1 package work
	[ -e "$kernel/vmlinuz" ] && return
	package=$(apt-cache depends "$2" | awk '$1 == "Depends:" { print $2 }')
	work=$(mktemp -d)
	chmod 777 "$work" # apt downloads as its own user
	(cd "$work" && apt-get download -qq "$package" && dpkg -x ./*.deb .)
	mkdir -p "$kernel"
	find "$work" -name 'overlay.ko*' -exec xz -dcf {} + >"$kernel/overlay.ko"
	cp "$work"/boot/config-* "$kernel/config"
	cp "$work"/boot/vmlinuz-* "$kernel/vmlinuz"
	rm -r "$work"
}

unpack 6.1 linux-image-cloud-amd64
unpack 6.12 linux-image-6.12-cloud-amd64
