package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// startServer runs madtool until the test ends, when SIGTERM must stop it cleanly. It returns the URL that it prints.
func startServer(t *testing.T, line string) string {
	t.Helper()
	cmd := exec.Command("madtool", shellWords(line+" --listen 127.0.0.1:0")...)
	lines := bufio.NewScanner(must(cmd.StderrPipe()))
	must(0, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		for lines.Scan() {
			t.Log(lines.Text())
		}
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	})
	for lines.Scan() {
		if _, url, ok := strings.Cut(lines.Text(), "msg=ready url="); ok {
			return url
		}
		t.Log(lines.Text())
	}
	t.Fatalf("%s never got ready", line)
	return ""
}

// wantAnswer asks for url, in a request that change may alter.
func wantAnswer(t *testing.T, client *http.Client, url string, change func(*http.Request), status int, text string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	if change != nil {
		change(request)
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body := string(must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(body, text) {
		t.Errorf("%s: status %d and %.300q, want %d and %q", url, response.StatusCode, body, status, text)
	}
}

func TestWebServesEachKindOfTarget(t *testing.T) {
	t.Parallel()
	for target, status := range map[string]string{
		"--sim demo":                                   `"live":true`,
		fmt.Sprintf("--from %q", saveDemo(t)):          `"live":false,"source":"nodes","simulated":true`,
		"--from " + releasedDir + "/aaae4d4/demo.topo": `"ready":true,"live":false,"source":"file"`,
	} {
		url := startServer(t, target+" web --allow-host proxy.example")
		wantAnswer(t, http.DefaultClient, url+"api/status", nil, http.StatusOK, status)
		wantAnswer(t, http.DefaultClient, url+"api/overview", nil, http.StatusOK, `"switches":6`)
		wantAnswer(t, http.DefaultClient, url, func(r *http.Request) { r.Host = "proxy.example" }, http.StatusOK, "<!doctype html>")
		wantAnswer(t, http.DefaultClient, url, func(r *http.Request) { r.Host = "other.example" }, http.StatusForbidden, "--allow-host")
	}
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer issuer.Close()
	dir, certificate := t.TempDir(), issuer.TLS.Certificates[0]
	for name, text := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}),
		"web.yml": fmt.Appendf(nil, "tls_server_config:\n  cert_file: cert.pem\n  key_file: key.pem\nbasic_auth_users:\n  ops: %s\n",
			must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost))),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	password := func(text string) func(*http.Request) { return func(r *http.Request) { r.SetBasicAuth("ops", text) } }
	for command, text := range map[string]string{"web": "<!doctype html>", "exporter": "madstack_sa_up"} {
		url := startServer(t, fmt.Sprintf("--sim demo %s --web.config.file %q", command, filepath.Join(dir, "web.yml")))
		wantAnswer(t, issuer.Client(), url, password("right"), http.StatusOK, text)
		wantAnswer(t, issuer.Client(), url, password("wrong"), http.StatusUnauthorized, "")
		wantAnswer(t, issuer.Client(), url, nil, http.StatusUnauthorized, "")
		wantAnswer(t, issuer.Client(), strings.Replace(url, "https", "http", 1), password("right"), http.StatusBadRequest, "HTTPS")
		issuer.Client().CloseIdleConnections()
	}
}

func TestAWrongWebConfigStopsTheServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "web.yml")
	for text, want := range map[string]string{
		"basic_auth_user:\n  ops: x\n":                                  "basic_auth_user not found",
		"basic_auth_users:\n  ops: plain\n":                             "bcrypt",
		"tls_server_config:\n  cert_file: no.pem\n  key_file: no.pem\n": "no.pem",
	} {
		must(0, os.WriteFile(path, []byte(text), 0o600))
		for _, command := range []string{"web", "exporter"} {
			new(trial).want(t.Context(), t, fmt.Sprintf("--sim demo %s --listen 127.0.0.1:0 --web.config.file %q", command, path), cli.ExitFailed, want)
		}
	}
}

func TestWebRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"--listen 9684":                      "a host and a port",
		"--interval 0s":                      "positive time",
		"--state-dir=":                       "--state-dir is empty",
		"--web.config.file=":                 "empty",
		"--allow-host https://proxy.example": "want a host name",
	} {
		new(trial).want(t.Context(), t, "--sim demo web "+args, cli.ExitUsage, want)
	}
}

func TestCheckAsHTMLKeepsItsStatus(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]struct {
		status cli.ExitStatus
		text   string
	}{
		"--sim demo check":                 {cli.ExitPartial, `"problem":"slow_link"`},
		"--sim demo check --fail-on error": {cli.ExitOK, `"healthy":false`},
		"--sim demo check gpu07":           {cli.ExitPartial, `"around":true`},
		"--sim fattree:4,2 check":          {cli.ExitOK, `"healthy":true`},
		fmt.Sprintf("--from %q check --interval 1s gpu01", saveDemo(t)): {cli.ExitPartial, "of which there is one reading"},
	} {
		new(trial).want(t.Context(), t, line, want.status, "")
		var tr trial
		tr.want(t.Context(), t, line+" -o html", want.status, " in ")
		if page := tr.stdout.String(); !strings.HasPrefix(page, "<!doctype html>") || !strings.HasSuffix(page, "</html>\n") || !strings.Contains(page, want.text) {
			t.Errorf("%s wrote %.40q...%q, which should have %s", line, page, page[max(0, len(page)-40):], want.text)
		}
	}
}
