#!/bin/sh
# Check the service under a real `systemd --user`, in a virtual machine that has no network.
#
# Usage, as root: scripts/check_systemd.sh [WORK_FOLDER]
# Needs qemu-system-x86, debootstrap, e2fsprogs and pip (of $PYTHON). The Debian system that it builds
# stays in WORK_FOLDER for the next run.
set -eu

project=$(cd "$(dirname "$0")/.." && pwd)
work=${1:-${TMPDIR:-/tmp}/syncd-systemd-check}
root=$work/root
mkdir -p "$work"
if [ ! -O "$work" ]; then
    echo "$work belongs to another user. Name a folder of your own." >&2
    exit 2
fi

if [ ! -e "$work/built" ]; then
    packages=systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,udev,python3,git,openssh-server
    packages=$packages,iproute2,initramfs-tools,linux-image-cloud-amd64
    rm -rf "$root"
    debootstrap --variant=minbase --include="$packages" bookworm "$root"
    touch "$work/built"
fi

# From a wheel, as people get it.
rm -rf "$root/opt/syncd"
chroot "$root" /usr/bin/python3 -m venv --without-pip /opt/syncd
site=$root/opt/syncd/lib/python3.11/site-packages
"${PYTHON:-python3}" -m pip install --quiet --python-version 3.11 --only-binary :all: --target "$site" "$project"
sed '1s|.*|#!/opt/syncd/bin/python|' "$site/bin/syncd" > "$root/opt/syncd/bin/syncd"
chmod 755 "$root/opt/syncd/bin/syncd"

cp "$project/scripts/check_systemd_guest.py" "$root/opt/check.py"
cat > "$root/etc/systemd/system/check.service" <<'UNIT'
[Unit]
Wants=multi-user.target
After=multi-user.target

[Service]
ExecStart=/usr/bin/python3 -u /opt/check.py
ExecStopPost=/usr/bin/systemctl poweroff -ff
StandardOutput=file:/dev/ttyS1
UNIT

rm -f "$work/disk" "$work/results"
mkfs.ext4 -q -d "$root" "$work/disk" 2G
timeout 900 qemu-system-x86_64 -accel tcg -m 1024 -nodefaults -nic none -display none -no-reboot \
    -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -append "root=/dev/vda rw console=ttyS0 panic=-1 systemd.unit=check.service syncd-check" \
    -serial "file:$work/console" -serial "file:$work/results"
cat "$work/results"
grep -q "^All checks passed" "$work/results"
