# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# The case that builds examples/appliance, and boots it with the kernel of the RDMA guest.

guest=${XDG_CACHE_HOME:-$HOME/.cache}/weft/rdma-vm

# Lays the guest's modules out under kernel/ as a distribution would, and sets $release.
install_modules() {
    mkdir -p kernel/lib/modules
    (cd kernel && cpio --quiet --extract --make-directories 'modules/*.ko' <"$guest/initrd")
    release=$(modinfo --field vermagic kernel/modules/rdma_rxe.ko | cut -d' ' -f1)
    mv kernel/modules "kernel/lib/modules/$release"
    expect 0 depmod --basedir kernel "$release"
}

the_appliance_moves_data_over_soft_roce() {
    grep -q rxe "$PKG_CONFIG_PATH/weft.pc" || skip "this libweft.a has no Soft-RoCE driver"
    "${tests:?}/rdma/guest.sh" --prepare
    install_modules
    expect 0 "${top:?}/examples/appliance/build.sh" initramfs "$release" "$PWD/kernel"
    expect 0 cpio --quiet --list --file initramfs
    [ "$(grep -v '^modules' out | xargs)" = '. init' ] || fail "the image holds more than /init"

    expect 0 timeout --kill-after=2 240 qemu-system-x86_64 -accel tcg -cpu max -m 512 \
        -nodefaults -nic none -display none -no-reboot -serial stdio \
        -kernel "$guest/vmlinuz" -initrd initramfs \
        -append 'console=ttyS0 quiet panic=-1 mitigations=off WEFT_MEMORY_MONITOR=hooks -- rc ud dc' \
        </dev/null
    [ "$(grep -c "^appliance: checked $((8 * (2 ** 18 - 1))) bytes" out)" = 2 ] ||
        fail "not all bytes were checked"
    [ "$(grep -o 'came over .* on [a-z0-9:]*' out | uniq | xargs)" = \
        'came over rc on rxe0:1 came over ud on rxe0:1' ] || fail "they took another way"
    has out '^appliance: rc succeeded'
    has out '^appliance: ud succeeded'
    has out '^appliance: [1-9][0-9]* registrations dropped by the monitor "hooks"'
    has out '^appliance: dc failed' # It needs an mlx5 adapter.
    has out 'reboot: Power down'
}
