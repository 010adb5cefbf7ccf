// SPDX-License-Identifier: GPL-2.0
// bridge NODE [vf=1] [grh=1]: until SIGTERM, the kernel has an adapter named NODE, which is
// that node of the ibsim that IBSIM_SOCKNAME names.
//
// It prints "plugged" once the adapter exists, and "grh LID GID" when the kernel first sends there.
// ibsim carries no GRH, so what comes from a LID gets the GID that was last sent to it.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "cable.h"

enum { CONNECT = 1, DISCONNECT = 2, GET_PORTINFO = 8, SET_ISSM = 9, GET_PKEYS = 10 };
enum { PERMISSIVE_LID = 0xffff, LID_ROUTED = 1, DIRECTED = 0x81, TRAP_REPRESS = 7, RESPONSE = 0x80 };
enum { CLASS = 1, METHOD = 3, HOP_POINTER = 6, HOP_COUNT = 7, TID = 8, PORT_GUID = 64 + 20 }; // offsets in a MAD

// Control messages are in host order.
struct control {
	uint32_t magic, client, type, length;
	union {
		uint8_t data[64];
		struct { uint32_t id, qp, issm; char node[32]; } hello;
	};
};

// Packets are big-endian.
struct packet {
	uint16_t dlid, pad1, slid, pad2;
	uint32_t dqp, sqp, status, pad3;
	uint64_t length;
	uint8_t mad[256];
};

struct client { int control, data; uint32_t slot; };

// ibsim gives requests to a port's first client that claims to be a subnet manager, and takes them
// away when that client clears IsSM. So `wire` claims it for good, and `is_sm` moves the port's bit.
static struct client wire, is_sm;
static int cable;
static struct port_state state;
static uint8_t gids[1 << 16][16];

static void name_socket(int (*call)(int, const struct sockaddr *, socklen_t), int fd, const char *kind, int number)
{
	struct sockaddr_un name = {AF_UNIX};
	int n = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, number < 0 ? "%s:%s" : "%s:%s%d",
			 getenv("IBSIM_SOCKNAME") ?: "sim", kind, number);
	if (call(fd, (void *)&name, offsetof(struct sockaddr_un, sun_path) + n + 2))
		err(1, "%s", name.sun_path + 1);
}

static struct control ask(struct client *c, int type, struct control m)
{
	m.magic = 0xdeadbeef, m.client = c->slot, m.type = type, m.length = sizeof m.data;
	if (write(c->control, &m, sizeof m) < 0 || read(c->control, &m, sizeof m) < 0)
		err(1, "control message %d", type);
	if (!m.type)
		errx(1, "ibsim refused control message %d for %s", type, state.name);
	return m;
}

static struct client attach(int id, int gets_requests)
{
	struct client c = {socket(AF_UNIX, SOCK_DGRAM, 0), socket(AF_UNIX, SOCK_DGRAM, 0)};
	struct control m = {.hello = {.id = id, .issm = gets_requests}};
	memcpy(m.hello.node, state.name, sizeof state.name);
	name_socket((void *)bind, c.control, "ctl", id);
	name_socket((void *)connect, c.control, "ctl", -1);
	name_socket((void *)bind, c.data, "in", id);
	c.slot = ask(&c, CONNECT, m).hello.id;
	name_socket((void *)connect, c.data, "out", c.slot);
	return c;
}

static void to_kernel(struct message *m)
{
	if (write(cable, m, sizeof *m) < 0)
		err(1, "write to the kernel");
}

// ibsim does not say when a subnet manager changes the port, so this is called often.
static void update_state(void)
{
	static struct port_state known;
	memcpy(state.info, ask(&wire, GET_PORTINFO, (struct control){}).data, sizeof state.info);
	memcpy(state.pkeys, ask(&wire, GET_PKEYS, (struct control){}).data, sizeof state.pkeys);
	if (memcmp(&state, &known, sizeof state))
		to_kernel(&(struct message){.kind = STATE, .state = state});
	memcpy(&known, &state, sizeof state);
}

static void transmit(struct message *m)
{
	struct packet p = {.dlid = htobe16(m->lid), .dqp = htobe32(m->qp), .sqp = htobe32(m->qp), .length = htobe64(sizeof p.mad)};
	char text[INET6_ADDRSTRLEN];
	if (m->qp == 1 && memcmp(gids[m->lid], m->gid, sizeof m->gid)) {
		memcpy(gids[m->lid], m->gid, sizeof m->gid);
		printf("grh %d %s\n", m->lid, inet_ntop(AF_INET6, m->gid, text, sizeof text));
	}
	memcpy(p.mad, m->mad, sizeof p.mad);
	if (p.mad[CLASS] == DIRECTED)
		p.slid = PERMISSIVE_LID, p.mad[HOP_POINTER] = 0; // ibsim takes the first hop itself
	if (write(wire.data, &p, sizeof p) < 0)
		err(1, "write to ibsim");
}

static void deliver(struct packet *p)
{
	int response = p->mad[METHOD] & RESPONSE || p->mad[METHOD] == TRAP_REPRESS;
	struct message m = {.kind = WIRE, .lid = be16toh(p->slid)};
	if (p->status)
		return; // it was undeliverable, which a real subnet does not report
	memcpy(m.mad, p->mad, sizeof m.mad);
	if (response)
		m.mad[TID] = m.mad[TID + 1] = 0; // ibsim put our slot there
	if (m.mad[CLASS] == DIRECTED) {
		m.lid = PERMISSIVE_LID;
		m.mad[HOP_POINTER] = response ? 1 : m.mad[HOP_COUNT];
		if (response && !m.mad[HOP_COUNT])
			m.kind = LOCAL, update_state();
	} else if (m.mad[CLASS] != LID_ROUTED) {
		m.qp = 1;
		memcpy(m.gid, gids[m.lid], sizeof m.gid);
	}
	to_kernel(&m);
}

static void read_guid(void)
{
	struct packet p;
	transmit(&(struct message){.lid = PERMISSIVE_LID, .mad = {1, DIRECTED, 1, 1, [17] = 0x11, [32] = 0xff, 0xff, 0xff, 0xff}});
	if (read(wire.data, &p, sizeof p) < 0)
		err(1, "NodeInfo");
	memcpy(&state.guid, p.mad + PORT_GUID, sizeof state.guid);
}

static void parse(int argc, char **argv)
{
	const char *usage = "usage: bridge NODE [vf=1] [grh=1]";
	if (argc < 2 || strlen(argv[1]) >= sizeof state.name)
		errx(2, "%s", usage);
	strcpy(state.name, argv[1]);
	for (char **option = argv + 2; *option; option++)
		if (!strcmp(*option, "vf=1"))
			state.vf = 1;
		else if (!strcmp(*option, "grh=1"))
			state.grh = 1;
		else
			errx(2, "%s", usage);
}

int main(int argc, char **argv)
{
	parse(argc, argv);
	setlinebuf(stdout);
	sigset_t term;
	sigemptyset(&term), sigaddset(&term, SIGTERM), sigprocmask(SIG_BLOCK, &term, NULL);
	int stop = signalfd(-1, &term, 0), tick = timerfd_create(CLOCK_MONOTONIC, 0);
	struct timespec period = {.tv_nsec = 200 * 1000 * 1000};
	timerfd_settime(tick, 0, &(struct itimerspec){period, period}, NULL);
	if ((cable = open("/dev/simib", O_RDWR)) < 0)
		err(1, "/dev/simib");
	wire = attach(getpid(), 1);
	is_sm = attach(getpid() | 1 << 24, 0); // above every process ID
	read_guid();
	update_state();
	puts("plugged");

	for (;;) {
		struct pollfd fds[] = {{stop, POLLIN}, {tick, POLLIN}, {wire.data, POLLIN}, {cable, POLLIN}};
		struct packet p;
		struct message m;
		uint64_t ticks;
		poll(fds, 4, -1);
		if (fds[0].revents)
			break;
		if (fds[1].revents && read(tick, &ticks, sizeof ticks) > 0)
			update_state();
		// ibsim reads nothing while our socket is full, so that is emptied before each send.
		while (recv(wire.data, &p, sizeof p, MSG_DONTWAIT) > 0)
			deliver(&p);
		if (read(cable, &m, sizeof m) < 0)
			continue;
		if (m.kind == IS_SM)
			ask(&is_sm, SET_ISSM, (struct control){.hello.id = m.is_sm});
		else
			transmit(&m);
	}
	ask(&is_sm, DISCONNECT, (struct control){});
	ask(&wire, DISCONNECT, (struct control){});
}
