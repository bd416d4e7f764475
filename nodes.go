package lacuna

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lacuna/lacuna/internal/store"
)

// clusterPace is how often a node looks for work that another has left it.
const clusterPace = 100 * time.Millisecond

func byID(a, b store.Node) int { return cmp.Compare(a.ID, b.ID) }

const embedderSwitch = "embedder"

// switches returns the settings on which nodes should agree, lest an answer depend on which one is asked.
func (c *core) switches() map[string]string {
	s, out := c.settings, map[string]string{}
	for name, value := range map[string]any{
		"forgetting.enabled": s.Forgetting.Enabled, "forgetting.sweep_every": s.Forgetting.SweepEvery,
		"erasure.enabled": s.Erasure.Enabled, "erasure.tombstones": s.Erasure.Tombstones,
		"erasure.max_cascade_depth": s.Erasure.MaxCascadeDepth, "erasure.max_cascade_nodes": s.Erasure.MaxCascadeNodes,
		"cluster.rotate_every": s.Cluster.RotateEvery, "cluster.grace": s.Cluster.Grace, embedderSwitch: c.model(),
	} {
		out[name] = fmt.Sprint(value)
	}
	return out
}

func switchesOf(n store.Node) (switches map[string]string) {
	_ = json.Unmarshal([]byte(n.Switches), &switches) // damage reads as no switches, and the next renewal has none
	return switches
}

// compareSwitches warns of each switch that a live node has set otherwise.
func (c *core) compareSwitches(live []store.Node) {
	theirs := make([]map[string]string, len(live))
	for i, other := range live {
		theirs[i] = switchesOf(other)
	}
	for name, ours := range c.switches() {
		warning := ""
		for _, switches := range theirs {
			if value, known := switches[name]; known && value != ours {
				warning = fmt.Sprintf("%s is %s on this node and %s on another; give every node the same settings", name, ours, value)
			}
		}
		c.warn("switch "+name, warning)
	}
}

// mostSkew is how far a node's clock may be from the database's. Each node tells by its own what has expired.
const mostSkew = 30 * time.Second

func (c *core) compareClock(database time.Time) {
	warning := ""
	if time.Since(database).Abs() > mostSkew {
		warning = fmt.Sprintf("this node's clock is more than %s from the database's; set both by NTP", mostSkew)
	}
	c.warn("clock", warning)
}

// warn logs a warning once and keeps it in the health report, until it is given as "".
func (c *core) warn(topic, warning string) {
	if warning == "" {
		c.warnings.Delete(topic)
	} else if was, _ := c.warnings.Swap(topic, warning); was != warning {
		c.logger.Warn(warning)
	}
}

// leads reports whether this is the newest live node of those that are fit for
// a chore. Two may think so for a moment, which only wastes work.
func (n *node) leads(fit func(store.Node) bool) bool {
	for _, other := range slices.Backward(*n.live.Load()) {
		if fit(other) {
			return other.ID == n.id && n.leased()
		}
	}
	return false
}

// mixedEmbedders stands for the last run's model while the nodes differ in theirs.
const mixedEmbedders = "(mixed)"

// drainSharedQueue is [core.drainQueue] on one node of a cluster. Once nodes
// agree again on a model, it sees to what was written or embedded while they did not.
func (c *core) drainSharedQueue(ctx context.Context) error {
	if !c.node.leads(func(n store.Node) bool { return switchesOf(n)[embedderSwitch] != noEmbedder }) {
		return nil
	}
	model := c.model()
	if slices.ContainsFunc(*c.node.live.Load(), func(n store.Node) bool { return switchesOf(n)[embedderSwitch] != c.model() }) {
		model = mixedEmbedders
	}
	var last string
	err := c.read(ctx, func(r store.Reader) (err error) {
		last, err = r.Meta(metaEmbedder)
		return err
	})
	if err == nil && last != model {
		err = c.commit(ctx, system.Name, alone, func(t *txn) error {
			if model == mixedEmbedders {
				return t.SetMeta(metaEmbedder, model)
			}
			return t.adoptEmbedder()
		})
	}
	if err != nil {
		return err
	}
	return c.drainQueue(ctx)
}
