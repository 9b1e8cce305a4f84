#!/bin/bash
# PID 1 of a test host: boot.sh NAME [SOURCE TARGET ro|rw]...
# Mounts the host's private folders, prints its PID as seen from outside, and lives until stdin
# closes. The kernel then ends every other process of the host.
set -eu
name=$1
shift
read -r outer_pid _ </proc/self/stat

# The sources are opened first, because the private folders may cover them.
descriptors=() targets=() modes=()
while (($#)); do
    exec {descriptor}<"$1"
    descriptors+=("$descriptor") targets+=("$2") modes+=("$3")
    shift 3
done
exec {cgroups}</sys/fs/cgroup

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount --no-canonicalize --rbind "/proc/self/fd/$cgroups" /sys/fs/cgroup
exec {cgroups}<&-
echo "$name" >/proc/sys/kernel/hostname

for folder in /tmp /var/tmp /dev/shm; do
    mount -t tmpfs -o mode=1777 tmpfs $folder
done
for folder in /run /root /home /var/lib /var/log /usr/local/bin; do
    mount -t tmpfs -o mode=755 tmpfs $folder
done

mkdir -p /run/etc/changes /run/etc/work /run/sshd /run/lock "${targets[@]}"
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/changes,workdir=/run/etc/work overlay /etc
rm -rf /etc/{ssh,docker,containers,hosts,hostname,resolv.conf,nsswitch.conf}

for i in "${!targets[@]}"; do
    descriptor=${descriptors[i]}
    mount --no-canonicalize --bind -o "${modes[i]}" "/proc/self/fd/$descriptor" "${targets[i]}"
    exec {descriptor}<&-
done
mount -o remount,bind,ro /

echo "$outer_pid"
# While it waits here, bash also reaps orphans.
read -r _ || true
