# package.sh ROOT OUT...: packs the folder ROOT as each OUT, with the tool that its suffix calls for.
set -euo pipefail
root=$(realpath "$1")
shift

deb() {
	cp -a "$root" "$work/root"
	mkdir "$work/root/DEBIAN"
	printf '%s\n' 'Package: sample' 'Version: 1' 'Architecture: all' 'Maintainer: gsymfs' 'Description: a sample' >"$work/root/DEBIAN/control"
	dpkg-deb --root-owner-group -Z"$1" --build "$work/root" "$out" >/dev/null
}

rpm() {
	printf '%s\n' 'Name: sample' 'Version: 1' 'Release: 1' 'Summary: a sample' 'License: none' 'AutoReqProv: no' '%description' \
		'%install' "cp -a $root/. %{buildroot}" '%files' '/*' >"$work/sample.spec"
	rpmbuild --quiet -bb "$work/sample.spec" -D "_topdir $work" -D "_tmppath $work" -D "_binary_payload $1" \
		-D '__os_install_post %{nil}' -D '_build_id_links none' -D 'debug_package %{nil}'
	mv "$work"/RPMS/*/*.rpm "$out"
}

for out; do
	mkdir -p "$(dirname "$out")"
	out=$(realpath "$out")
	work=$(mktemp -d)
	case $out in
	*.deb) deb xz ;;
	*.ddeb) deb zstd ;;
	*.gz.rpm) rpm w6.gzdio ;;
	*.rpm) rpm w3.zstdio ;;
	*.zip | *.whl) (cd "$root" && zip -qry "$out" .) ;;
	*.tar.xz) tar -C "$root" -I 'xz --block-size=8k' -cf "$out" . ;;
	*.tar.lz4) tar -C "$root" -I lz4 -cf "$out" . ;;
	*) tar -C "$root" -acf "$out" . ;;
	esac
	rm -r "$work"
done
