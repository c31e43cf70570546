# Functions for transcripts in which a folder stops answering. Source it from bash.

# eventually COMMAND... waits until a command succeeds. Its limit only ends a test that has failed.
eventually() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		((SECONDS < deadline)) || { echo "gave up on: $*" >&2 && return 1; }
		sleep 0.02
	done
}

gone() { ! kill -0 "$1" 2>/dev/null; }

# serve SOURCE MOUNTPOINT [FLAG...] mounts in the background, and sets $server.
serve() {
	gsymfs mount "$@" &
	server=$!
	eventually test -e "$2/.gsymfs"
}

# stall_at MOUNTPOINT mounts the folder behind there. It answers only until stall, and after resume.
stall_at() {
	mkdir -p behind "$1"
	serve behind "$1"
	staller=$server
	trap 'kill -CONT $staller; kill $staller' EXIT
}

stall() {
	kill -STOP $staller
	sleep 1 # until the kernel's caches of it expire
}

resume() { kill -CONT $staller; }
