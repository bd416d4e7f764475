package httpapi

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
)

// Secret returns the API key of a request to a mount, in whichever header its protocol uses.
func Secret(r *http.Request) string {
	return cmp.Or(credential(r, "Bearer"), credential(r, "Token"), r.Header.Get("X-Api-Key"))
}

// Decode reads a JSON object into a struct by the REST API's rules: an unknown
// field is refused by name, lists are bounded, and no error quotes a value. A
// field of type string must not be empty; one of a type of its own may be.
func Decode(data []byte, into any) error {
	err := json.Unmarshal(data, into, requestRules)
	refusal, refused := errors.AsType[*api.Error](err)
	switch {
	case refused: // by a field's own type
		return refusal
	case err == nil && jsontext.Value(data).Kind() == '{':
		return nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		// The member may lie in the caller's own object, where its name is content.
		return api.Invalid.Errorf("a JSON object has a member twice")
	}
	return explain(data, err)
}

// Problem returns what a mount tells its client of err, and logs a failure of
// the server. The cause of an internal error is for the log alone.
func Problem(r *http.Request, logger *slog.Logger, err error) *api.Error {
	problem, ok := errors.AsType[*api.Error](err)
	if (!ok || problem.Status >= http.StatusInternalServerError) && r.Context().Err() == nil {
		logger.Error("request failed", "route", r.Pattern, "error", err)
	}
	if !ok || problem.Code == api.Internal {
		return api.Internal.Errorf("the server failed, and its log says why; a change may or may not have been made")
	}
	return problem
}
