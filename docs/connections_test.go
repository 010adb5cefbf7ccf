package docs_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheConnectionsPageQuotesCodeThatCompiles(t *testing.T) {
	blocks := captures(goBlock, read(t, "connections.md"))
	for i, path := range []string{"testdata/echo/main.go", "../verbs/rdmanet/example_test.go"} {
		if !strings.Contains(read(t, path), blocks[i]) {
			t.Errorf("%s does not hold this code of connections.md:\n%s", path, blocks[i])
		}
	}
}

func TestTheEchoAsksForItsBuildTag(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "run", "-tags=", "./testdata/echo", "127.0.0.1:7471").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "listen rdma") || !strings.Contains(string(out), "-tags ibverbs") {
		t.Errorf("got %v:\n%s", err, out)
	}
}
