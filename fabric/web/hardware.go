package web

import (
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
)

// hardware is what switches and adapters have in common.
type hardware struct {
	nodeRef
	Description string               `json:"description"`
	LID         mad.LID              `json:"lid,omitzero"`
	Firmware    reading[firmware]    `json:"firmware"`
	Temperature reading[temperature] `json:"temperature"`
}

type firmware struct {
	Version string `json:"version"`
	PSID    string `json:"psid"`
}

type temperature struct {
	Now   registers.Celsius `json:"now"`
	Limit registers.Celsius `json:"limit,omitzero"`
}

func (v *view) hardware(n *snapshot.Node) hardware {
	f, firmwareErr := registers.FirmwareOf(n)
	t, temperatureErr := registers.TemperatureOf(n)
	return hardware{
		nodeRef: v.nodeRef(n), Description: n.Description, LID: hosts.Match{Node: n}.EndPorts()[0].LID,
		Firmware:    readingOf(firmware{f.Version.String(), f.PSID}, firmwareErr),
		Temperature: readingOf(temperature{t.Now, t.Limit}, temperatureErr),
	}
}
