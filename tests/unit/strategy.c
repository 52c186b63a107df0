/* The search's strategy on random landscapes, and its reader on damaged files. */
#include "recipes/tune/strategy.h"

#include "core/base/embedded.h"
#include "recipes/tune/tuning.h"

#include <math.h>

#define CHOICES 7
#define LANDSCAPES 200
#define BROKEN INFINITY

/* Most flags do little, a few do much, two help only together, and one may break the model. */
typedef struct {
    double effects[CHOICES];
    int breaker;
} Landscape;

static Landscape random_landscape(void)
{
    Landscape landscape = {.breaker = g_test_rand_int_range(2, 2 * CHOICES)};
    for (int i = 0; i < CHOICES; i++)
        landscape.effects[i] = g_test_rand_double_range(-1, 1) * (g_test_rand_bit() ? 0.7 : 0.01);
    return landscape;
}

static double cost_at(const Landscape *landscape, const Point *point)
{
    const uint8_t *values = point->values + OWN_CHOICES;
    if (landscape->breaker < CHOICES && values[landscape->breaker])
        return BROKEN;
    static const double of_pair[] = {0, 1.5, -2};
    double cost = of_pair[values[0] + values[1]];
    for (int i = 2; i < CHOICES; i++)
        cost += values[i] * landscape->effects[i];
    return 1000 * exp(cost);
}

static double least_cost(const Landscape *landscape)
{
    double least = INFINITY;
    for (int bits = 0; bits < 1 << CHOICES; bits++) {
        Point point = {0};
        for (int i = 0; i < CHOICES; i++)
            point.values[OWN_CHOICES + i] = bits >> i & 1;
        least = MIN(least, cost_at(landscape, &point));
    }
    return least;
}

static Space *space_with_compiler(void)
{
    Space *space = space_new();
    space_add_value(space, space->choices->pdata[CHOICE_COMPILER], "usual")->release = "3.14.0";
    return space;
}

static Space *switches(bool has_start)
{
    Space *space = space_with_compiler();
    g_autoptr(GString) text =
        g_string_new(has_start ? "starts: [c0=on c1=on]\nchoices:\n" : "choices:\n");
    for (int i = 0; i < CHOICES; i++)
        g_string_append_printf(text, "  c%d: {'on': --flag%d}\n", i, i);
    g_assert_true(space_read(space, "switches", text, NULL));
    return space;
}

/* In rounds of two, as on two cores. Gives the best cost after that many compiles. */
static double search(const Space *space, const Landscape *landscape, guint compiles)
{
    g_autoptr(Candidates) candidates = candidates_new(space);
    Point point;
    for (guint made = 0, judged = 0; made < compiles;) {
        for (int i = 0; i < 2 && strategy_propose(candidates, &point); i++) {
            g_assert_null(candidates_find(candidates, &point));
            made += !candidates_join_twin(candidates, candidates_add(candidates, &point));
        }
        if (judged == candidates->all->len)
            break;
        for (; judged < candidates->all->len; judged++) {
            Candidate *candidate = candidates->all->pdata[judged];
            candidate->cost = cost_at(landscape, &candidate->point);
            bool has_passed = candidate->cost != BROKEN;
            candidates_decide(candidates, candidate, has_passed ? FATE_PASSED : FATE_WRONG, NULL);
        }
    }
    g_assert_cmpint(candidates_best(candidates)->fate, ==, FATE_PASSED);
    if (strategy_propose_omission(candidates, &point))
        g_assert_cmpint(point_distance(&point, &candidates_best(candidates)->point), ==, 1);
    return candidates_best(candidates)->cost;
}

static int count_successes(bool has_start, guint compiles)
{
    g_autoptr(Space) space = switches(has_start);
    int successes = 0;
    for (int i = 0; i < LANDSCAPES; i++) {
        Landscape landscape = random_landscape();
        successes += search(space, &landscape, compiles) <= 1.05 * least_cost(&landscape);
    }
    g_test_message("%d of %d", successes, LANDSCAPES);
    return successes;
}

static void an_eighth_of_the_compiles_is_enough_from_a_good_start(void)
{
    g_assert_cmpint(count_successes(true, (1 << CHOICES) / 8), >=, LANDSCAPES * 95 / 100);
}

static void jumps_mostly_find_a_pair_that_no_start_has(void)
{
    g_assert_cmpint(count_successes(false, (1 << CHOICES) / 2), >=, LANDSCAPES * 75 / 100);
}

static void check_proposals(const Space *space)
{
    g_autoptr(Candidates) candidates = candidates_new(space);
    Point point, again;
    for (int i = 0; i < 12 && strategy_propose(candidates, &point); i++) {
        g_autoptr(List) settings = point_settings(space, &point);
        again = (Point){0};
        g_assert_true(point_read(space, list_words(settings), &again));
        g_assert_cmpint(point_distance(&point, &again), ==, 0);
        Candidate *candidate = candidates_add(candidates, &point);
        candidate->cost = g_test_rand_double_range(1, 2);
        candidates_decide(candidates, candidate, g_test_rand_bit() ? FATE_PASSED : FATE_WRONG,
                          NULL);
    }
}

static void a_damaged_space_is_refused_or_works(void)
{
    int accepted = 0;
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new(embedded_text(BUILT_IN_SPACE));
        g_autoptr(Space) space = space_with_compiler();
        space->circumstances = (Circumstances){.architecture = "riscv64", .has_convolutions = true};
        if (g_test_rand_bit())
            g_assert_true(space_read(space, "built in", text, NULL));
        int at = g_test_rand_int_range(0, (int)text->len - 100);
        g_string_erase(text, at, g_test_rand_int_range(0, 60));
        g_string_insert_c(text, at, " \n:-[{#x"[g_test_rand_int_range(0, 8)]);
        g_autoptr(GError) error = NULL;
        if (space_read(space, "damaged", text, &error))
            check_proposals(space);
        else
            g_assert_true(g_str_has_prefix(error->message, "damaged"));
        accepted += !error;
    }
    g_assert_cmpint(accepted, >, 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/strategy/start", an_eighth_of_the_compiles_is_enough_from_a_good_start);
    g_test_add_func("/strategy/jumps", jumps_mostly_find_a_pair_that_no_start_has);
    g_test_add_func("/strategy/damaged", a_damaged_space_is_refused_or_works);
    return g_test_run();
}
