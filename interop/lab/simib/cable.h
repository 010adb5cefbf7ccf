// SPDX-License-Identifier: GPL-2.0
// What the kernel module and the bridge say to each other through /dev/simib.
#include <linux/types.h>

enum kind {
	WIRE,  // a packet, in either direction
	LOCAL, // an SMP for the port's own agent, or the agent's answer
	STATE, // from the bridge: the port has changed. The first one creates the adapter.
	IS_SM, // from the kernel: a subnet manager has come or gone
};

struct port_state {
	__u8 info[64]; // PortInfo
	__be16 pkeys[32];
	__be64 guid;
	char name[32];
	__u8 vf;  // refuse SMPs, as mlx5 does on a virtual function
	__u8 grh; // refuse to send without a GRH
};

struct message {
	__u16 kind, qp;
	__u16 lid;    // the other end's
	__u8 gid[16]; // the other end's, or zero without a GRH
	union {
		__u8 mad[256];
		struct port_state state;
		__u8 is_sm;
	};
};
