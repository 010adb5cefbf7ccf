package web

import (
	"encoding/json"
	"net/url"
	"strings"
)

// An endpoint returns a value for encoding/json. Its error is shown to the
// user, with the status 404 if it comes from [notFoundf], and otherwise 400.
type endpoint func(v *view, query url.Values) (any, error)

// endpoints has what the page may get under api/. A view takes a file, and a line here.
var endpoints = map[string]endpoint{
	"overview": (*view).overview,
	"search":   (*view).search,
	"switch":   (*view).frontPanel,
	"host":     (*view).host,
	"cable":    (*view).cable,
	"route":    (*view).route,
	"map":      (*view).fabricMap,
	"timeline": (*view).timeline,
}

func (v *view) encode(name string, query url.Values) ([]byte, error) {
	value, err := endpoints[name](v, query)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// apiPath spells a request in one way, whatever the order of its parameters.
func apiPath(name string, query url.Values) string {
	return strings.TrimSuffix("api/"+name+"?"+query.Encode(), "?")
}
