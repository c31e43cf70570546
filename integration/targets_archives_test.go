package integration

import (
	"fmt"
	"strings"
)

// archives asks for a line of libc, from Debian's two packages, and of a kernel, from an archive of each other kind.
func (b *bench) archives() {
	packages := *corpus + "/.packages"
	b.Run(fmt.Sprintf("mkdir deb && cp %s/libc6_*.deb deb/libc6.deb && cp %[1]s/libc6-dbg_*.deb deb/libc6-dbg.deb", packages))
	b.firstAndSecondAnswer(packaged{
		name: "libc's two .deb files", archive: "deb/libc6.deb", member: "lib/x86_64-linux-gnu/libc.so.6", address: "malloc+0",
		tool: "dpkg-deb", unpack: "dpkg-deb -x deb/libc6.deb out; dpkg-deb -x deb/libc6-dbg.deb out",
	})

	b.Run("mkdir root && cp -L src/vmlinux root && bash package.sh root kernel.zip kernel.tar.zst kernel.rpm")
	for _, p := range []packaged{
		{archive: "kernel.zip", tool: "unzip", unpack: "unzip -q kernel.zip -d out"},
		{archive: "kernel.tar.zst", tool: "tar", unpack: "tar -xf kernel.tar.zst -C out"},
		{archive: "kernel.rpm", tool: "rpm2cpio", unpack: "rpm2cpio kernel.rpm | cpio --quiet -id -D out"},
	} {
		p.name = "vmlinux in a " + strings.TrimPrefix(p.archive, "kernel")
		p.member, p.address = "vmlinux", "do_exit+0"
		b.firstAndSecondAnswer(p)
	}
}

// packaged is a question about a binary in an archive, and how that archive is otherwise unpacked into the folder "out".
type packaged struct{ name, archive, member, address, tool, unpack string }

func (b *bench) firstAndSecondAnswer(p packaged) {
	b.Run("sync --file-system . && sleep 2") // a file that was just written is checked more dearly
	ours := fmt.Sprintf("%s lookup --debug-dir= %s/%s %s", gsymfs, p.archive, p.member, p.address)
	plain := fmt.Sprintf("%s lookup --debug-dir out/usr/lib/debug out/%s %s", gsymfs, p.member, p.address)
	unpacked := func(int) float64 {
		b.Run("rm -rf out && mkdir out")
		return b.timeCommand(p.unpack) + b.timeProgram(gsymfs+" convert --debug-dir out/usr/lib/debug -o out.gsym out/"+p.member)
	}
	first := usual.inTurns(b.cold(b.program(ours)), b.cold(unpacked))
	b.asLong("A first answer from "+p.name, p.tool+" and `convert`", first, 2)

	b.Run("sync --file-system . && sleep 2; gsymfs dump --debug-dir out/usr/lib/debug out/" + p.member + " >/dev/null; " + ours)
	b.waitForWriters()
	const noise = 1.1
	b.asLong("… and a second", "a plain file", brief.inTurns(b.program(ours), b.program(plain)), noise)
}
