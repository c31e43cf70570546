package integration

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// TestGSYMVersion2 is not a transcript because no installed tool writes that version.
func TestGSYMVersion2(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	buildID := strings.Repeat("0123456789abcdef", 4) // more than version 1 has room for
	id, err := hex.DecodeString(buildID)
	w.check(err)
	w.Run("gcc $CFLAGS -Wl,--build-id=0x" + buildID + ` app.c lib.c -o app
		gsymfs convert app -o first.gsym; strip app -o src/stripped; cp src/stripped src/mismatched`)
	call := w.CallTo("app", "probe")
	second := testbin.GSYMVersion2(w.Read("first.gsym"), id)
	w.Write("src/bare.gsym", second)
	w.Write("src/stripped.gsym", second)
	id[len(id)-1]++
	w.Write("src/mismatched.gsym", testbin.GSYMVersion2(w.Read("first.gsym"), id))

	w.wantLookup("src/bare.gsym", call, appFrames)
	w.wantNoWarning(w.wantLookup("src/stripped", call, appFrames))
	w.wantContains("the warning", w.wantMiss("src/mismatched", call), "mismatched.gsym is ignored: it does not match")
	w.wantIn("gsymfs dump src/bare.gsym", "GSYM version 2, LittleEndian", "ID "+buildID)
	w.Run("diff <(gsymfs dump first.gsym | tail -n +3) <(gsymfs dump src/bare.gsym | tail -n +3)")
	w.wantIn("gsymfs verify app src/bare.gsym", ", 0 differences")
	w.wantFailure("gsymfs verify app src/mismatched.gsym", 1, "made from another binary")

	w.mount()
	w.want("cat mnt/bare/lookup/"+call, appFrames)
	w.want("cat mnt/stripped/lookup/"+call, appFrames)
	w.wantIn("cat mnt/bare/info", buildID)
	w.Run("cmp mnt/bare.gsym src/bare.gsym")
}
