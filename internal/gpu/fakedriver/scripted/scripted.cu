// This never runs. It gives the fake driver a symbol that names the habit, and the parameters' sizes.
// `broken` is not declared, so it does not compile.
struct good;
struct refused;
struct crash;
struct segfault;
struct killed;
struct hang;
struct wrong;
struct silent;
struct adds;
struct off_by_one;
struct overrun;
struct overwrite;
struct counter;
struct tally;
struct once;
struct rare;
struct stale;
struct tires;
struct collapses;
struct saboteur;
struct sorts;

template <class Habit>
__global__ void scripted(float* x, float* y, long long* index, float* total, float* scratch, unsigned* tickets, long long n,
                         long long us) {}
