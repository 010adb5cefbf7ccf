package ctools

// Tools is the table of docs/from-infiniband-diags.md.
var Tools = []Tool{
	// infiniband-diags, with the scripts that older releases had.
	{"ibstat ibstatus ibv_devinfo ibv_devices", []string{"ports"}, "Also says which port would be chosen, and why any is unusable."},
	{"ibaddr", []string{"ports", "sa nodes -w name=NODE"}, "Gives the LID and GUID of a local port, or of any other."},
	{"ibnetdiscover ibdiscover", []string{"discover -o topo", "diff FILE"}, "`-o dot` draws the subnet. `diff` does the job of `--diff`, and folds by cause."},
	{"iblinkinfo", []string{"discover", "discover --down"}, "The first lists cables, and the second the ports with no link."},
	{"ibnodes", []string{"sa nodes"}, "Asks the SA, so it needs a subnet manager."},
	{"ibhosts ibprintca", []string{"sa nodes -w node_type=ca"}, "Asks the SA."},
	{"ibswitches ibprintswitch", []string{"sa nodes -w node_type=switch"}, "Asks the SA."},
	{"ibrouters ibprintrt", []string{"sa nodes -w node_type=router"}, "Asks the SA."},
	{"smpquery smpdump", []string{"smp ATTRIBUTE NODE"}, "No `-D` or `-G`: the node's form tells a LID, a route, a GUID or a name."},
	{"sminfo", []string{"sms"}, "Asks every manager, and only reads."},
	{"ibroute dump_fts dump_lfts", []string{"sa lft"}, "Shows the SA's records. `smp` reads a block from the switch itself."},
	{"dump_mfts", []string{"sa mft"}, "Shows the SA's records."},
	{"check_lft_balance", []string{"routes --ports"}, "Gives the pairs of adapters that each port carries."},
	{"ibfindnodesusing", []string{"sa lft -w name=SWITCH", "link disable SWITCH/PORT --dry-run"}, "The first names the destinations behind each port. The second says who would lose what without the link."},
	{"ibtracert", []string{"trace SRC DST"}, "Adds each hop's rate and XmitWait. Does not follow multicast."},
	{"perfquery ibdatacounts ibdatacounters", []string{"counters SWITCH PORT"}, "Picks the widest counters itself, and gives data in bytes, not 4-byte words. Has no counters by SL or VL, and no sampling."},
	{"ibclearerrors ibclearcounters", []string{"counters SWITCH PORT --reset"}, "As `perfquery -r`, but takes no mask: it clears all counters."},
	{"ibqueryerrors ibcheckerrors ibcheckerrs", []string{"counters --errors", "check"}, "`check --policy` reads `error_thresholds`. `--interval` shows what is still growing."},
	{"ibswportwatch", []string{"top"}, "Shows the busiest and most congested ports."},
	{"ibidsverify ibchecknet ibchecknode ibcheckport ibcheckportstate ibcheckportwidth ibcheckstate ibcheckwidth", []string{"check"}, "Finds duplicate addresses, and links that are slow or stuck."},
	{"ibportstate", []string{"link disable SWITCH/PORT", "link enable SWITCH/PORT", "link reset SWITCH/PORT", "smp PortInfo SWITCH/PORT"}, "`link` reads the port back, and refuses a harmful cut without `--force`. `link set` changes speed or width."},
	{"ibping", []string{"reach SRC DST"}, "Says whether two hosts can talk, and why not. It needs no server, and sends nothing between them."},
	{"vendstat", []string{"inventory"}, "Gives the firmware and PSID, as `-N` does. Has no vendor counters."},
	{"ibcacheedit", []string{"snapshot FILE"}, "A snapshot, read with `--from`, takes the place of the cache. It cannot be edited."},
	{"ibsysstat", nil, "Reads a host's CPUs through a server on it."},
	{"ibccquery ibccconfig", nil, "Reads or sets congestion control."},

	// ibutils, and NVIDIA's ibdiagnet.
	{"ibdiagnet", []string{"check --routes --cables", "snapshot FILE"}, "Prints one row for each cause, and leaves the counters as they are. The snapshot takes the place of the dump files."},
	{"ibdiagpath", []string{"trace SRC DST", "reach SRC DST"}, "The first follows the route. The second also checks P_Keys and the path record."},
	{"ibdiagui", []string{"discover -o dot"}, "Graphviz draws the result."},
	{"ibdmchk", []string{"routes"}, "Audits reach, loops, credit loops and balance. `--from` and `--tables` read saved files."},
	{"ibdmtr", []string{"--from FILE smp NodeDescription ROUTE"}, "Names the node at the end of a directed route."},
	{"ibtopodiff", []string{"check --against FILE"}, "Takes a snapshot or ibnetdiscover's file, not an IBDM topology. `--plan` takes a cabling plan."},
	{"ibis ibdmsh", nil, "Scripts a fabric in Tcl. Use `-o json`, or the Go library."},
	{"ibnlparse", nil, "Checks IBDM's netlists."},

	// OpenSM and ibsim.
	{"opensm", []string{"sm"}, "Far smaller. `--config` and `--partitions` read OpenSM's files."},
	{"osmtest", []string{"bench paths"}, "Only loads the SA. It tests no conformance."},
	{"ibsim ibsim-run", []string{"--sim FILE sim --listen NAME"}, "Has no console. Other commands take `--sim FILE` themselves."},

	// NVIDIA's tools, and mstflint.
	{"mlxlink mstlink mlxcables", []string{"cables NODE"}, "Gives each module, its light and its link's bit error rates. Only reads."},
	{"flint mstflint mlxfwmanager mstfwmanager mget_temp mstmget_temp", []string{"inventory"}, "Gives firmware, PSID and temperature. Burns nothing."},
	{"mlxreg mstreg", []string{"cables", "inventory"}, "Read the registers of modules, links and devices. There is no access to others."},
	{"ibdump", []string{"--pcap FILE sa nodes", "decode FILE"}, "`--pcap` records only madtool's own MADs. `decode` also reads ibdump's files."},
	{"mlxconfig mstconfig mlxfwreset mstfwreset mst", nil, "Configures or resets an adapter."},
	{"ibdev2netdev", nil, "Names each port's network interface, as `rdma link` does."},

	// perftest.
	{"ib_read_bw ib_read_lat ib_send_bw ib_send_lat ib_write_bw ib_write_lat ib_atomic_bw ib_atomic_lat", nil, "Measures RDMA between two hosts."},
}
