package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/umad"
)

const (
	defaultNameMap = "/etc/rdma/ib-node-name-map"
	maxRetries     = 1000
	maxWindow      = 65536
)

// Options holds the flags that every command takes.
type Options struct {
	Local  umad.Config
	Sim    string
	ibsim  string
	From   string
	tables string
	host   string
	Faults *fault.Config // nil without --faults
	agents agentOptions
	// Managing is set by a command that brings its own subnet manager.
	Managing bool

	Timeout Timeout
	retries int
	Window  int
	SMKey   mad.Key
	MKey    mad.Key

	NameMap  string
	Format   output.Format
	ShowKeys bool
	Pcap     string
}

// targetFlags choose the target. Those of different kinds exclude each other.
var targetFlags = []struct{ name, variable, kind string }{
	{"ca", "MADTOOL_CA", "local"},
	{"port", "MADTOOL_PORT", "local"},
	{"sim", "MADTOOL_SIM", "embedded"},
	{"ibsim", "MADTOOL_IBSIM", "ibsim"},
	{"from", "", "file"}, // with no variable, so that an old file never passes for the fabric unasked
}

func (o *Options) register(root *cobra.Command) {
	o.Timeout, o.Format = Timeout(time.Second), output.Table
	f := root.PersistentFlags()
	f.StringVarP(&o.Local.Device, "ca", "C", "", "use the local adapter `NAME` [$MADTOOL_CA]")
	f.Uint8VarP(&o.Local.Port, "port", "P", 0, "use the local port `NUMBER` [$MADTOOL_PORT]")
	f.StringVar(&o.Sim, "sim", "", "simulate a `SUBNET`: demo, fattree:RADIX,PODS, a snapshot or a topology file [$MADTOOL_SIM]")
	f.StringVar(&o.ibsim, "ibsim", "", "use the running ibsim whose socket prefix is `NAME` [$MADTOOL_IBSIM]")
	f.StringVar(&o.From, "from", "", "answer from a `FILE`, a snapshot or a topology file, and simulate nothing")
	f.StringVar(&o.tables, "tables", "", "with --from, take the forwarding tables from this `FILE` of dump_fts, ibroute or OpenSM")
	f.StringVar(&o.host, "host", "", "attach to this simulated `NODE` [$SIM_HOST]")
	f.Func("faults", "give a simulated link these `FAULTS`: drop=0.05,dup=0.05,reorder=0.05,delay=2ms,seed=1", func(text string) error {
		faults, err := fault.Parse(text)
		o.Faults = &faults
		return err
	})
	f.VarP(&o.Timeout, "timeout", "t", "wait this `TIME` for each try: 250ms, 2s, or bare milliseconds")
	f.IntVar(&o.retries, "retries", 3, "try `N` more times after a timeout")
	f.IntVar(&o.Window, "window", 64, "keep up to `N` requests in flight")
	f.String("sm-key", "", "send this `KEY` to be trusted by the SA [$MADTOOL_SM_KEY]")
	f.String("m-key", "", "send this `KEY` in SMPs, to nodes that are protected by one [$MADTOOL_M_KEY]")
	f.StringVar(&o.NameMap, "node-name-map", defaultNameMap, "name nodes as this `FILE` says")
	f.VarP(&o.Format, "format", "o", "print in this `FORMAT`: "+strings.Join(output.Formats(), ", "))
	f.BoolVar(&o.ShowKeys, "show-keys", false, "print the keys that records hold, and keep them in --pcap's file")
	f.Func("pcap", "record this run's MADs in a `FILE` that Wireshark opens", o.setPcap)

	o.agents.register(root)

	CompleteFlag(root, "format", cobra.FixedCompletions(output.Formats(), cobra.ShellCompDirectiveNoFileComp))
	CompleteFlag(root, "sim", completeSim)
	CompleteFlag(root, "ca", completeDevice)
	for _, name := range []string{"port", "ibsim", "host", "faults", "timeout", "retries", "window", "sm-key", "m-key"} {
		CompleteFlag(root, name, cobra.NoFileCompletions)
	}
}

// CompleteFlag tells the shell how to complete a flag of cmd.
func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the name is misspelt
	}
}

// resolve fills in from the environment what the flags left open, and checks the whole.
func (o *Options) resolve(flags *pflag.FlagSet) (err error) {
	if err := resolveTarget(flags); err != nil {
		return err
	}
	switch {
	case o.host != "" && !o.Simulated():
		return errors.New("--host names a simulated node, so it needs --sim or --ibsim")
	case o.Faults != nil && !o.Simulated():
		return errors.New("--faults is for simulated links, so it needs --sim or --ibsim")
	case flags.Changed("tables") && o.tables == "":
		return errors.New("--tables is empty")
	case o.tables != "" && o.From == "":
		return errors.New("--tables adds forwarding tables to a saved fabric, so it needs --from")
	case o.From != "" && o.Pcap != "":
		return errors.New("--pcap records MADs, and --from sends none")
	case o.From != "" && o.ShowKeys:
		return errors.New("--show-keys has nothing to show: the file of --from holds no M_Key or SM_Key")
	case o.retries < 0 || o.retries > maxRetries:
		return fmt.Errorf("--retries is %d, want 0 to %d", o.retries, maxRetries)
	case o.Window < 1 || o.Window > maxWindow:
		return fmt.Errorf("--window is %d, want 1 to %d", o.Window, maxWindow)
	}
	if err := o.agents.check(flags, o.Sim != ""); err != nil {
		return err
	}
	o.host = cmp.Or(o.host, os.Getenv("SIM_HOST"))
	if o.MKey, err = readKey(flags, "m-key", "MADTOOL_M_KEY"); err != nil {
		return err
	}
	o.SMKey, err = readKey(flags, "sm-key", "MADTOOL_SM_KEY")
	return err
}

// resolveTarget allows one kind of target. One that a flag names hides the variables of the other kinds.
func resolveTarget(flags *pflag.FlagSet) error {
	var kind, source string
	choose := func(newKind, newSource string) error {
		if kind != "" && kind != newKind {
			return fmt.Errorf("%s and %s name different targets; give only one", source, newSource)
		}
		kind, source = newKind, newSource
		return nil
	}
	for _, t := range targetFlags {
		if !flags.Changed(t.name) {
			continue
		}
		// An unset shell variable must not turn a simulation into a query of the real fabric.
		if flags.Lookup(t.name).Value.String() == "" {
			return fmt.Errorf("--%s is empty", t.name)
		}
		if err := choose(t.kind, "--"+t.name); err != nil {
			return err
		}
	}
	flagged := kind
	for _, t := range targetFlags {
		value := os.Getenv(t.variable)
		if value == "" || flags.Changed(t.name) || flagged != "" && flagged != t.kind {
			continue
		}
		if err := choose(t.kind, "$"+t.variable); err != nil {
			return err
		}
		if err := flags.Set(t.name, value); err != nil {
			return fmt.Errorf("$%s: %w", t.variable, err)
		}
	}
	return nil
}

// readKey parses a key itself, because the flag package would repeat a mistyped one in its error.
func readKey(flags *pflag.FlagSet, name, variable string) (mad.Key, error) {
	text, source := cmp.Or(os.Getenv(variable), "0"), "$"+variable
	if flags.Changed(name) {
		text, source = flags.Lookup(name).Value.String(), "--"+name
	}
	key, err := strconv.ParseUint(strings.TrimSpace(text), 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: want a 64-bit number, in decimal or after 0x", source)
	}
	return mad.Key(key), nil
}

// Simulated reports whether the target is --sim or --ibsim.
func (o *Options) Simulated() bool { return o.Sim != "" || o.ibsim != "" }

func (o *Options) serviceConfig() mad.Config {
	return mad.Config{Timeout: time.Duration(o.Timeout), Tries: o.retries + 1, Window: o.Window}
}

// A Timeout is a positive duration, in which a bare number counts milliseconds as it does in infiniband-diags.
type Timeout time.Duration

// String spells the time.
func (t *Timeout) String() string { return time.Duration(*t).String() }

// Type names the value in help.
func (t *Timeout) Type() string { return "duration" }

// Set parses a flag's value.
func (t *Timeout) Set(text string) error {
	d, err := time.ParseDuration(text)
	if _, bare := strconv.ParseFloat(text, 64); bare == nil {
		d, err = time.ParseDuration(text + "ms")
	}
	if err != nil || d <= 0 {
		return errors.New("want a positive time, such as 250ms or 2s, or a number of milliseconds")
	}
	*t = Timeout(d)
	return nil
}
