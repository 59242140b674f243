package tuner

import (
	"math"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// trial is a stored trial, with its point if the task's space holds it.
type trial struct {
	paramstore.Trial
	point search.Point
}

func cost(t paramstore.Trial) float64 {
	if t.Failure != "" {
		return math.Inf(1)
	}
	return t.TimeUS
}

// remember adds or replaces a trial, and returns its point.
func (p *problem) remember(t paramstore.Trial) search.Point {
	key := t.Config.String()
	i, known := p.place[key]
	if !known {
		i, p.place[key], p.trials = len(p.trials), len(p.trials), append(p.trials, trial{point: p.locate(t.Config)})
	} else if p.trials[i].Failure != "" {
		p.Failed--
	}
	if p.trials[i].Trial, p.Trials = t, len(p.trials); t.Failure != "" {
		p.Failed++
	} else if p.trials[i].point != nil && (p.BestUS == 0 || t.TimeUS < p.BestUS) {
		p.BestUS = t.TimeUS
	}
	return p.trials[i].point
}

func (p *problem) locate(config rules.Values) search.Point {
	if point, exact := p.space.Locate(config); exact && p.space.Legal(point) {
		return point
	}
	return nil
}

func (p *problem) fails(config rules.Values) bool {
	i, tried := p.place[config.String()]
	return tried && p.trials[i].Failure != ""
}

// allows reports whether a config may win. One that the search would pass over still may.
func (p *problem) allows(config rules.Values) bool {
	return p.locate(config) != nil || !p.Task.Restricted && p.Task.Legal(config)
}

// complete gives a config the one form that it is keyed by.
func (p *problem) complete(config rules.Values) rules.Values {
	if p.about.Rules != nil {
		if whole, err := p.about.Rules.Complete(p.about.Values, p.about.GPU, config); err == nil {
			return whole
		}
	}
	return config
}
