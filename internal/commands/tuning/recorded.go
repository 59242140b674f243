package tuning

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// IsProgram reports whether every task is a program's recorded launch.
func (r *Run) IsProgram() bool {
	return len(r.Tasks) > 0 && !slices.ContainsFunc(r.Tasks, func(task *tuner.Task) bool { return task.Recorded() == nil })
}

// IsListed reports whether a config of a recorded launch is one that the kernel's author has allowed for.
func IsListed(task *tuner.Task, config tuner.Values) bool {
	space, err := task.Instance.Space(nil)
	if err != nil {
		return false
	}
	point, exact := space.Locate(config)
	return exact && space.Legal(point)
}

// searchAuthorsConfigs has a recorded launch with an autotuner try all of its configs, and with Widen their products.
func (r *Run) searchAuthorsConfigs(task *tuner.Task, only map[string][]any) {
	const mostToTryAll = 256 // of products
	if recorded := task.Recorded(); recorded == nil || !recorded.HasAutotuner() {
		return
	}
	task.Untuned = func(trials []paramstore.Trial) []tuner.Values { return tritonsPick(task, trials) }
	triesAll := true
	if r.Widen {
		task.Space = func() (*search.Space, error) { return task.Instance.LegalSpace(only) }
		if space, err := task.Space(); err == nil && len(everyConfig(space, mostToTryAll+1)) > mostToTryAll {
			triesAll = false
			listed, _ := task.Instance.Space(only) // which cannot fail where the wider one has not
			task.Predict = func(*search.Space) []tuner.Values { return everyConfig(listed, search.MaxValues) }
		}
	}
	if triesAll && r.Options.Strategy == "auto" {
		task.Strategy = "exhaustive"
	}
}

func everyConfig(space *search.Space, most int) (configs []tuner.Values) {
	walk, err := search.New("exhaustive", space, 0)
	if err != nil {
		return nil
	}
	defer walk.Close()
	for _, point := range walk.Ask(most) {
		configs = append(configs, space.Config(point))
	}
	return configs
}

// tritonsPick returns the fastest of the author's configs, which is what Triton's autotuner would take, or none.
func tritonsPick(task *tuner.Task, trials []paramstore.Trial) []tuner.Values {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t paramstore.Trial) bool { return t.Failure != "" })
	slices.SortStableFunc(trials, func(a, b paramstore.Trial) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	for _, t := range trials {
		if IsListed(task, t.Config) {
			return []tuner.Values{t.Config}
		}
	}
	return []tuner.Values{}
}

// leaders maps each task for which Triton's autotuner would time nothing to the earlier one whose pick it would get.
func (r *Run) leaders() map[*tuner.Task]*tuner.Task {
	leaders := map[*tuner.Task]*tuner.Task{}
	first := map[[2]string]*tuner.Task{}
	for _, task := range r.Tasks {
		if recorded := task.Recorded(); recorded != nil && recorded.HasAutotuner() {
			choice := [2]string{task.About.GPU.Name, recorded.Choice(task.About.Values)}
			if first[choice] == nil {
				first[choice] = task
			} else {
				leaders[task] = first[choice]
			}
		}
	}
	return leaders
}

// tuneInTurn tunes the tasks that follow a leader after the others, since they are compared with its pick.
// They share its compiled code, so no core waits for that.
func (r *Run) tuneInTurn(ctx context.Context, store *paramstore.Store, options tuner.Options) ([]tuner.Result, error) {
	leaders := r.leaders()
	if len(leaders) == 0 {
		return tuner.Run(ctx, store, r.cards, r.Tasks, options)
	}
	results := make([]tuner.Result, len(r.Tasks))
	for i, task := range r.Tasks {
		results[i].Task = task
	}
	tune := func(follows bool, o tuner.Options) error {
		tasks := slices.DeleteFunc(slices.Clone(r.Tasks), func(task *tuner.Task) bool { return (leaders[task] != nil) != follows })
		some, err := tuner.Run(ctx, store, r.cards, tasks, o)
		for _, result := range some {
			results[slices.Index(r.Tasks, result.Task)] = result
		}
		return err
	}
	early := options
	if !options.Deadline.IsZero() {
		const compilingShare = 2 // a leader's time, to a follower's
		forFollowers := time.Until(options.Deadline) * time.Duration(len(leaders)) / time.Duration(compilingShare*len(r.Tasks)-len(leaders))
		early.Deadline = options.Deadline.Add(-forFollowers)
	}
	if err := tune(false, early); err != nil {
		return results, err
	}
	for follower, leader := range leaders {
		trials, err := store.Trials(leader.About.Key, leader.About.Build)
		if err != nil {
			return results, err
		}
		if pick := tritonsPick(leader, trials); len(pick) > 0 && follower.Legal(pick[0]) {
			follower.Untuned = func([]paramstore.Trial) []tuner.Values { return pick }
		}
	}
	return results, tune(true, options)
}
