#!/busybox sh
# shellcheck shell=dash
# The guest's first process. The kernel's command line sets $port.
# It runs the jobs that are named on that serial port, and answers with their exit statuses.
set -e

# In the order of their dependencies. A kernel has built in those that are missing.
for module in virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci \
    netfs fscache 9pnet 9pnet_virtio 9p; do
    [ ! -e "/$module.ko" ] || /busybox insmod "/$module.ko"
done
/busybox mkdir -p /usr /etc /dev /proc /sys /tmp
/busybox mount -t 9p -o trans=virtio,msize=512000,cache=loose,ro usr /usr
for folder in bin sbin lib lib64; do
    /busybox ln -s "usr/$folder" "/$folder"
done
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs devtmpfs /dev
/busybox mount -t tmpfs tmpfs /tmp
/busybox mkdir -p /dev/shm
/busybox mount -t tmpfs tmpfs /dev/shm
while read -r tag options folder; do
    /busybox mkdir -p "$folder"
    /busybox mount -t 9p -o "trans=virtio,msize=512000,$options" "$tag" "$folder"
done </shares

# The files on the stage belong to whoever runs qemu.
umask 0
exec <>"/dev/${port:?}" >&0
/busybox stty -echo
echo ready
while read -r job; do
    status=0
    /busybox setsid /bin/sh "$job/script" </dev/null >"$job/stdout" 2>"$job/stderr" || status=$?
    echo $status
done
