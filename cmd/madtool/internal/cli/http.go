package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/madstack/madstack/internal/httpserve"
)

// HTTPOptions says where and how a command serves HTTP.
type HTTPOptions struct {
	Address    string
	configFile string
}

// Register adds --listen and --web.config.file to cmd.
func (o *HTTPOptions) Register(cmd *cobra.Command, defaultAddress string) {
	cmd.Flags().StringVar(&o.Address, "listen", defaultAddress, "serve on this `ADDR`; :PORT means every interface")
	cmd.Flags().Func("web.config.file", "take TLS and passwords from this `FILE`, as Prometheus's exporters do", func(path string) error {
		// An unset shell variable must not turn the passwords off.
		if o.configFile = path; path == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	CompleteFlag(cmd, "listen", cobra.NoFileCompletions)
}

// An HTTPServer is an open socket, and how to serve on it.
type HTTPServer struct {
	net.Listener
	// URL has no slash at its end.
	URL string
	// Guarded says that a client needs a password or a certificate.
	Guarded    bool
	configFile string
	log        *slog.Logger
}

// Listen opens the address that flag gave. Call it before the fabric is touched, so that a mistake costs no sweep.
func (a *App) Listen(flag string, o HTTPOptions) (*HTTPServer, error) {
	if _, _, err := net.SplitHostPort(o.Address); err != nil {
		return nil, Usagef("%s is %q, want a host and a port such as 127.0.0.1:9683", flag, o.Address)
	}
	config, err := readWebConfig(o.configFile)
	if err != nil {
		return nil, fmt.Errorf("--web.config.file %s: %w", o.configFile, err)
	}
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	scheme := "http://"
	if config.TLS.Cert != "" || config.TLS.CertFile != "" {
		scheme = "https://"
	}
	return &HTTPServer{
		Listener: listener, URL: scheme + listener.Addr().String(), configFile: o.configFile,
		Guarded: len(config.Users) > 0 || config.TLS.ClientAuth == "RequireAndVerifyClientCert",
		log:     slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}, nil
}

// webConfig is what we need to know of the toolkit's file, whose reader is private.
type webConfig struct {
	TLS struct {
		Cert       string `yaml:"cert"`
		CertFile   string `yaml:"cert_file"`
		ClientAuth string `yaml:"client_auth_type"`
	} `yaml:"tls_server_config"`
	Users map[string]string `yaml:"basic_auth_users"`
}

func readWebConfig(path string) (config webConfig, err error) {
	if err := toolkit.Validate(path); err != nil || path == "" {
		return config, err
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &config)
	}
	return config, err
}

// Serve serves handler beside work. When either ends, so does the other.
func (s *HTTPServer) Serve(ctx context.Context, handler http.Handler, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- httpserve.Run(ctx, handler, func(server *http.Server) error {
			server.ErrorLog = slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)
			return toolkit.Serve(s.Listener, server, &toolkit.FlagConfig{WebConfigFile: &s.configFile}, s.log)
		})
	}()
	err := work(ctx)
	stop()
	return errors.Join(err, <-served)
}
