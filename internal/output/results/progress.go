package results

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/tuner"
)

const (
	barSteps  = 1000
	lineEvery = 5 * time.Second
	// A note can hold for hundreds of problems, as when the time runs out.
	repeatsShown = 3
)

// Progress shows how a tune is going: a bar on a terminal, and otherwise a line now and then.
type Progress struct {
	run      *tuning.Run
	bar      *progressbar.ProgressBar // nil off a terminal
	lastLine time.Time

	latest    map[parammap.Key]tuner.Result // of each distinct problem; zero until it is first seen
	noted     map[string]int                // how many problems have had each note
	newTrials int
	finished  int

	// These two are in problems: each adds its progress, from 0 to 1.
	progress  float64
	inherited float64 // the part that earlier runs made, which says nothing of this one's speed
}

// NewProgress draws a bar on stderr if that is a terminal. Lines go to the run's Note.
func NewProgress(run *tuning.Run, stderr io.Writer) *Progress {
	p := &Progress{run: run, latest: map[parammap.Key]tuner.Result{}, noted: map[string]int{}, lastLine: time.Now()}
	for _, task := range run.Tasks {
		p.latest[task.About.Key] = tuner.Result{}
	}
	if isTerminal(stderr) {
		p.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(stderr),
			progressbar.OptionSetWidth(10),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	return p
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Observe takes the news of one step of the tuner.
func (p *Progress) Observe(r tuner.Result) {
	before := p.latest[r.Task.About.Key]
	p.latest[r.Task.About.Key] = r
	firstSeen := before.Task == nil

	p.newTrials += r.New - before.New
	p.progress += r.Progress - before.Progress
	if firstSeen {
		p.inherited += r.Progress * float64(r.Trials-r.New) / float64(max(r.Trials, 1))
	}
	if r.Done {
		p.finished++
	}

	for _, note := range r.Notes[len(before.Notes):] {
		p.note(r.Task, note)
	}
	if r.Done && r.Winner != nil && !firstSeen { // one that is done at first sight was done in an earlier run
		p.line("[%d/%d] %s: %.1f µs after %d trials", p.finished, len(p.latest), p.run.Name(r.Task), r.Winner.TimeUS, r.Trials)
	}
	p.draw(r)
}

func (p *Progress) note(task *tuner.Task, note string) {
	p.noted[note]++
	switch count := p.noted[note]; {
	case count < repeatsShown:
		p.line("%s: %s", p.run.Name(task), note)
	case count == repeatsShown:
		p.line("%s: %s (not said again; --json has each problem's notes)", p.run.Name(task), note)
	}
}

func (p *Progress) draw(r tuner.Result) {
	share, left := p.estimate()
	text := fmt.Sprintf("ETA %s, %d/%d done, %d trials; best for %.16s: %s",
		left, p.finished, len(p.latest), p.newTrials, r.Task.About.Name, table.Figure("%.1f µs", r.BestUS))
	if p.bar != nil {
		p.bar.Describe(printable.Line(text))
		_ = p.bar.Set(min(int(share*barSteps), barSteps-1)) // a full bar would stop drawing
	} else if time.Since(p.lastLine) >= lineEvery {
		p.lastLine = time.Now()
		p.run.Note("%3.0f%% %s", 100*share, text)
	}
}

// estimate returns the share of the run that is over, and the time that the rest may take.
func (p *Progress) estimate() (share float64, left string) {
	problems := float64(len(p.latest))
	spent := time.Since(p.run.Began)
	made := p.progress - p.inherited

	share = p.progress / problems
	secondsLeft := spent.Seconds() * (problems - p.progress) / max(made, 1e-9)
	if budget := p.run.Budget; budget > 0 {
		share = max(share, spent.Seconds()/budget.Seconds())
		secondsLeft = min(secondsLeft, (budget - spent).Seconds())
	} else if made <= 0 {
		return share, "?"
	}
	return min(share, 1), (time.Duration(max(secondsLeft, 0)) * time.Second).String()
}

func (p *Progress) line(format string, args ...any) {
	p.Clear()
	p.run.Note(format, args...)
}

// Clear takes the bar off the screen until the next step.
func (p *Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
