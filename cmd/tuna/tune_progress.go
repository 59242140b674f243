package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/tuner"
)

const (
	barSteps  = 1000
	lineEvery = 5 * time.Second
)

// tuneProgress shows a run on stderr: a bar on a terminal, and otherwise a line now and then.
type tuneProgress struct {
	*tuning
	bar      *progressbar.ProgressBar
	standing map[parammap.Key]tuner.Result
	lastLine time.Time

	trials, done int
	sum, headway float64 // of the problems' progress: now, and what earlier runs made
}

func (t *tuning) newProgress(tasks []*tuner.Task) *tuneProgress {
	p := &tuneProgress{tuning: t, standing: map[parammap.Key]tuner.Result{}, lastLine: time.Now()}
	for _, task := range tasks {
		p.standing[task.About.Key] = tuner.Result{}
	}
	if f, ok := t.stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		p.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(f), progressbar.OptionSetWidth(10),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	return p
}

func (p *tuneProgress) observe(r tuner.Result) {
	before := p.standing[r.Task.About.Key]
	p.standing[r.Task.About.Key] = r
	p.trials, p.sum = p.trials+r.New-before.New, p.sum+r.Progress-before.Progress
	if before.Task == nil {
		p.headway += r.Progress * float64(r.Trials-r.New) / float64(max(r.Trials, 1))
	}
	for _, note := range r.Notes[len(before.Notes):] {
		p.line("%s: %s", p.name(r.Task), note)
	}
	if r.Done {
		p.done++
	}
	if r.Done && r.Winner != nil && before.Task != nil {
		p.line("[%d/%d] %s: %.1f µs after %d trials", p.done, len(p.standing), p.name(r.Task), r.Winner.TimeUS, r.Trials)
	}
	share, left := p.outlook()
	text := fmt.Sprintf("ETA %s, %d/%d done, %d trials; best for %.16s: %s", left, p.done, len(p.standing), p.trials, r.Task.About.Name, table.Figure("%.1f µs", r.BestUS))
	if p.bar != nil {
		p.bar.Describe(text)
		_ = p.bar.Set(min(int(share*barSteps), barSteps-1)) // a full bar would stop drawing
	} else if time.Since(p.lastLine) >= lineEvery {
		p.lastLine = time.Now()
		p.note("%3.0f%% %s", 100*share, text)
	}
}

// outlook returns the share of the run that is over, and the time that the rest may take.
func (p *tuneProgress) outlook() (share float64, left string) {
	all, spent := float64(len(p.standing)), time.Since(p.began)
	share = p.sum / all
	seconds := spent.Seconds() * (all - p.sum) / max(p.sum-p.headway, 1e-9)
	if p.budget > 0 {
		share, seconds = max(share, spent.Seconds()/p.budget.Seconds()), min(seconds, (p.budget-spent).Seconds())
	} else if p.sum <= p.headway {
		return share, "?"
	}
	return min(share, 1), (time.Duration(max(seconds, 0)) * time.Second).String()
}

func (p *tuneProgress) line(format string, args ...any) {
	p.close()
	p.note(format, args...)
}

func (p *tuneProgress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
