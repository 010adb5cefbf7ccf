package web

import (
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

type cableView struct {
	link
	Simulated bool    `json:"simulated,omitzero"`
	Capacity  float64 `json:"capacity,omitzero"` // in Gb/s
	// ModulesRead is given if the registers are older than the rest.
	ModulesRead time.Time `json:"modulesRead,omitzero"`
	// Former is where the cable of a port without a peer led in the baseline.
	Former *portRef `json:"former,omitzero"`
	// Ends has the port that was asked for, and then its peer if that is known.
	Ends     []cableEnd `json:"ends"`
	Findings []finding  `json:"findings"`
}

type cableEnd struct {
	*portRef
	State    string             `json:"state"`
	Physical string             `json:"physical,omitzero"`
	Rate     string             `json:"rate,omitzero"`
	Best     string             `json:"best,omitzero"` // the most that it supports
	LID      mad.LID            `json:"lid,omitzero"`
	Module   reading[module]    `json:"module"`
	BER      reading[errorRate] `json:"ber"`
	LastDown reading[string]    `json:"lastDown"`
	Errors   reading[errorList] `json:"errors"`
	History  []sample           `json:"history"`
}

type module struct {
	Kind        string       `json:"kind"`
	Unplugged   bool         `json:"unplugged,omitzero"`
	Form        string       `json:"form"`
	Vendor      string       `json:"vendor"`
	Part        string       `json:"part"`
	Serial      string       `json:"serial"`
	Meters      float64      `json:"meters,omitzero"`
	Temperature *temperature `json:"temperature,omitzero"`
	Rx          *light       `json:"rx,omitzero"`
	Tx          *light       `json:"tx,omitzero"`
}

type light struct {
	Lanes []registers.DBm `json:"lanes"`
	// Low is nil if the module gives no limits.
	Low *registers.DBm `json:"low,omitzero"`
}

type errorRate struct {
	Raw       float64 `json:"raw"`
	Effective float64 `json:"effective"`
	Symbol    float64 `json:"symbol"`
}

// An errorList has the error counters that a port keeps.
type errorList struct {
	// Seconds is the time in which they grew. It is 0 if they were read only once.
	Seconds  float64        `json:"seconds,omitzero"`
	Counters []errorCounter `json:"counters"`
}

type errorCounter struct {
	Name      string `json:"name"`
	Total     uint64 `json:"total"`
	Growth    uint64 `json:"growth,omitzero"`
	Saturated bool   `json:"saturated,omitzero"`
}

// A sample has a port's rates in the time up to a reading. What is not known is nil.
type sample struct {
	Time   time.Time `json:"time"`
	Gbps   *float64  `json:"gbps,omitzero"`
	Wait   *float64  `json:"wait,omitzero"`
	Errors *float64  `json:"errors,omitzero"`
}

func (v *view) cable(query url.Values) (any, error) {
	p, err := v.port(query)
	if err != nil {
		// An adapter vanishes with its link, which is just when its cable is of interest.
		if p = v.remainingEnd(query); p == nil {
			return nil, err
		}
	}
	if p.Number == 0 {
		return nil, notFoundf("port 0 of %v takes no cable", p.Node)
	}
	out := cableView{
		link: v.link(p), Simulated: v.snapshot.Simulated, Capacity: traffic.Capacity(p.Rate), ModulesRead: v.earlier(v.state.RegistersRead),
		Ends: []cableEnd{v.cableEnd(p)}, Findings: v.findings(v.findingsOn([]*snapshot.Port{p, p.Peer})),
	}
	if p.Peer != nil {
		out.Ends = append(out.Ends, v.cableEnd(p.Peer))
	} else {
		out.Former = v.portRef(v.formerPeer(p.Node.Info.NodeGUID, int(p.Number)))
	}
	return out, nil
}

// remainingEnd returns the port to which the baseline cables the one that was asked for, or nil.
func (v *view) remainingEnd(query url.Values) *snapshot.Port {
	guid, guidErr := mad.ParseGUID(query.Get("guid"))
	number, numberErr := strconv.Atoi(query.Get("port"))
	if guidErr != nil || numberErr != nil {
		return nil
	}
	// A port that has a new cable would show another node's figures.
	if p := v.present(v.formerPeer(guid, number)); p != nil && p.Peer == nil {
		return p
	}
	return nil
}

// formerPeer returns the baseline's far end of a port's cable, or nil.
func (v *view) formerPeer(guid mad.GUID, number int) *snapshot.Port {
	if v.state.Baseline == nil {
		return nil
	}
	for _, n := range v.state.Baseline.Nodes {
		if p := n.Port(number); p != nil && n.Info.NodeGUID == guid {
			return p.Peer
		}
	}
	return nil
}

func (v *view) cableEnd(p *snapshot.Port) cableEnd {
	e := cableEnd{
		portRef: v.portRef(p), State: v.linkState(p), Rate: rateName(p.Rate), Best: rateName(p.Supported), LID: p.EndPort().LID,
		Module: moduleOf(p), BER: errorRateOf(p), Errors: errorsOf(p), History: v.history(p),
	}
	if p.Info != nil {
		e.Physical = p.Info.PhysState.String()
	}
	down, err := registers.LinkDownOf(p)
	e.LastDown = readingOf(down.Local.String(), err)
	return e
}

func (v *view) history(p *snapshot.Port) []sample {
	known := func(rate float64) *float64 {
		if math.IsNaN(rate) {
			return nil
		}
		return &rate
	}
	samples := []sample{}
	for _, s := range v.state.Traffic(p) {
		samples = append(samples, sample{s.Time, known(s.Gbps), known(s.Wait), known(s.Errors)})
	}
	return samples
}

func moduleOf(p *snapshot.Port) reading[module] {
	m, err := registers.ModuleOf(p)
	out := module{
		Kind: m.Kind.String(), Unplugged: m.Kind == registers.Unplugged, Form: m.Form.String(), Vendor: m.Vendor, Part: m.Part, Serial: m.Serial,
		Meters: m.Meters, Rx: lightOf(m.RxPower, m.RxLimits), Tx: lightOf(m.TxPower, m.TxLimits),
	}
	if m.HasTemperature {
		out.Temperature = &temperature{m.Temperature, m.TemperatureLimits.High}
	}
	return readingOf(out, err)
}

func lightOf(lanes []registers.DBm, limits registers.Limits[registers.DBm]) *light {
	switch {
	case lanes == nil:
		return nil
	case limits.Known():
		return &light{lanes, &limits.Low}
	}
	return &light{Lanes: lanes}
}

func errorRateOf(p *snapshot.Port) reading[errorRate] {
	ber, err := registers.BEROf(p)
	rates := errorRate{ber.Raw, ber.Effective, ber.Symbol}
	if err == nil && ber.Bits == 0 && rates == (errorRate{}) {
		return reading[errorRate]{Missing: "no bits counted"}
	}
	return readingOf(rates, err)
}

func errorsOf(p *snapshot.Port) reading[errorList] {
	if p.Counters == nil {
		return readingOf(errorList{}, registers.ErrNotRead)
	}
	list := errorList{Seconds: traffic.Load{Port: p}.Interval().Seconds()}
	var grown pm.Counters
	if list.Seconds > 0 {
		grown = p.Counters.Since(*p.Earlier)
	}
	for _, c := range pm.AllCounters() {
		if total, kept := p.Counters.Value(c); kept && c.IsError() {
			growth, _ := grown.Value(c)
			list.Counters = append(list.Counters, errorCounter{c.String(), total, growth, p.Counters.Saturated(c)})
		}
	}
	if list.Counters == nil {
		return readingOf(list, registers.ErrNotRead)
	}
	return readingOf(list, nil)
}
