package importer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lacuna/lacuna/api"
)

// A graph reads the file of the MCP reference memory server. Every memory gets
// a name, so importing the file again adds only what is new in it.
type graph struct {
	*reader
	entities  map[string]int // places in file.memories, by name
	relations []graphLine
}

type graphLine struct {
	at place

	Type         string   `json:"type"`
	Name         string   `json:"name"`
	EntityType   string   `json:"entityType"`
	Observations []string `json:"observations"`
	From         string   `json:"from"`
	To           string   `json:"to"`
	RelationType string   `json:"relationType"`
}

func (g *graph) read(o object) {
	l := graphLine{at: o.at}
	switch {
	case !g.unmarshal(o, &l):
	case l.Type == "entity" && l.Name != "":
		entity := g.entity(l.at, l.Name, l.EntityType)
		for _, text := range l.Observations {
			if strings.TrimSpace(text) == "" {
				g.notef("blank observations are left out")
				continue
			}
			sum := sha256.Sum256([]byte(l.Name + "\x00" + text))
			observation := g.add(l.at, api.Draft{Name: fmt.Sprintf("observation:%x", sum[:16]), Kind: "observation", Text: text, Subjects: []string{l.Name}})
			g.file.links = append(g.file.links, link{l.at, observation, entity, "about"})
		}
	case l.Type == "relation" && l.From != "" && l.To != "" && strings.TrimSpace(l.RelationType) != "":
		g.relations = append(g.relations, l)
	default:
		g.faultf(o.at, "each line must be an entity with a name, or a relation with from, to and relationType")
	}
}

func (g *graph) add(at place, d api.Draft) int {
	g.file.memories = append(g.file.memories, memory{at: at, draft: d})
	return len(g.file.memories) - 1
}

func (g *graph) entity(at place, name, entityType string) int {
	if i, ok := g.entities[name]; ok {
		return i
	}
	d := api.Draft{Name: name, Kind: "entity", Text: name, Subjects: []string{name}}
	if entityType != "" {
		d.Text = fmt.Sprintf("%s (%s)", name, entityType)
		d.Metadata, _ = json.Marshal(map[string]string{"entity_type": entityType}) // strings always encode
	}
	g.entities[name] = g.add(at, d)
	return g.entities[name]
}

// linkRelations runs last, because a relation may come before its entities.
// An end that the file never defines becomes an entity with no type.
func (g *graph) linkRelations() {
	for _, l := range g.relations {
		g.file.links = append(g.file.links, link{l.at, g.entity(l.at, l.From, ""), g.entity(l.at, l.To, ""), l.RelationType})
	}
}
