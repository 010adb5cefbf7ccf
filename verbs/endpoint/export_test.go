package endpoint

// DialIP and ListenIP, with a manager other than the kernel's.
var (
	DialIPOn   = (*Endpoint).dialIP
	ListenIPOn = listenIP
)
