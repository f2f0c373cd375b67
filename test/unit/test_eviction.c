/*
 * test_eviction.c
 *	  The cheapest eviction and the count of copies on GPUs, against trying everything.
 */
#include "check.h"

#include <math.h>

#include "algo/fleet/eviction.h"
#include "algo/gpu/gpu.h"

#define HORIZON 12
#define MOST_LOADS 8
#define ROUNDS 2000

static bool
has_cpu(const Headroom *room, void *asked)
{
	return headroom_free(room, DIMENSION_CPU) >= *(const Amount *) asked;
}

static bool
fits_without(const Eviction *eviction, unsigned gone, Amount capacity)
{
	for (Instant instant = eviction->span.start; instant < eviction->span.end; instant++)
	{
		Amount used = *(const Amount *) eviction->state;

		for (int i = 0; i < eviction->count; i++)
			if ((gone >> i & 1) == 0 && span_overlaps(eviction->evictees[i].entry->span, (Span){instant, instant + 1}))
				used += entry_amount(eviction->timeline, eviction->evictees[i].entry, DIMENSION_CPU, 0);
		if (used > capacity)
			return false;
	}
	return true;
}

static double
least_loss(const Eviction *eviction, Amount capacity)
{
	double least = HUGE_VAL;

	for (unsigned gone = 0; gone < 1U << eviction->count; gone++)
	{
		double lost = 0;

		for (int i = 0; i < eviction->count; i++)
			lost += (gone >> i & 1) * eviction->evictees[i].cost.lost;
		if (lost < least && fits_without(eviction, gone, capacity))
			least = lost;
	}
	return least;
}

static Timeline
random_timeline(Amount capacity, int loads)
{
	Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_SUPPLY);

	for (int i = 0; i < loads; i++)
	{
		Instant start = random_below(HORIZON);

		timeline_add(&timeline, ROLE_LOAD, ROW_COMMITTED, (Span){start, random_between(start + 1, HORIZON)})->id = i;
		timeline_hold(&timeline, DIMENSION_CPU, random_between(1, 4));
	}
	timeline_add(&timeline, ROLE_SUPPLY, ROW_COMMITTED, SPAN_ALWAYS);
	timeline_hold(&timeline, DIMENSION_CPU, capacity);
	return timeline;
}

/* With no steps to spare, it must still fit, and spare whom it can. */
static void
check_evictions(int steps)
{
	random_seed(7);
	for (int round = 0; round < ROUNDS; round++)
	{
		Amount capacity = random_between(4, 12);
		Amount asked = random_between(1, 13);
		int loads = (int) random_between(1, MOST_LOADS);
		Timeline timeline = random_timeline(capacity, loads);
		Span span = {random_below(4), random_between(6, HORIZON)};
		Headroom room = headroom_during(&timeline, span, ASSUME_WORST);
		Evictee evictees[MOST_LOADS];
		Eviction eviction = {&timeline, span, &room, evictees, loads, has_cpu, &asked, steps};
		Upheaval best = {.lost = HUGE_VAL};
		unsigned gone = 0;

		for (int i = 0; i < loads; i++)
			evictees[i] = (Evictee){.entry = &timeline.entries[i], .cost.lost = (double) random_between(1, 20)};
		if (!CHECK(evict_cheapest(&test_allocator, &eviction, &best) == (asked <= capacity)))
			return;
		for (int i = 0; i < loads; i++)
			gone |= (unsigned) evictees[i].goes << i;
		for (int i = 0; asked <= capacity && i < loads; i++)
			if (!CHECK(fits_without(&eviction, gone & ~(1U << i), capacity) == !evictees[i].goes))
				return;
		if (steps > 0 && !CHECK(best.lost == least_loss(&eviction, capacity)))
			return;
		test_allocator_reset();
	}
}

static void
nobody_is_evicted_needlessly(void)
{
	check_evictions(0);
}

static void
the_search_finds_the_least_loss(void)
{
	check_evictions(1 << MOST_LOADS);
}

/* The most copies of so many GPUs each, where each GPU has room for so many. */
static int
most_copies(int *room, int count, int each)
{
	int most = 0;

	for (unsigned set = 1; set < 1U << count; set++)
	{
		bool fits = __builtin_popcount(set) == each;
		int copies;

		for (int i = 0; i < count; i++)
			fits &= (room[i] -= (int) (set >> i & 1)) >= 0;
		copies = fits ? 1 + most_copies(room, count, each) : 0;
		most = copies > most ? copies : most;
		for (int i = 0; i < count; i++)
			room[i] += (int) (set >> i & 1);
	}
	return most;
}

static void
copies_on_gpus_are_counted_exactly(void)
{
	random_seed(8);
	for (int round = 0; round < ROUNDS / 10; round++)
	{
		Gpu items[4];
		int room[4];
		GpuRequest request = {.count = (int) random_between(1, 3), .share = AMOUNT_ONE / 4};

		for (int i = 0; i < 4; i++)
		{
			room[i] = (int) random_below(request.count == 1 ? 3 : 4);
			items[i] =
				(Gpu){.ordinal = i, .healthy = true, .memory = MEMORY_UNKNOWN, .free_share = room[i] * request.share};
		}
		CHECK_INT(gpus_count_copies(&(Gpus){items, 4, 4}, &request, 100), most_copies(room, 4, request.count));
	}
}

int
main(void)
{
	RUN(nobody_is_evicted_needlessly);
	RUN(the_search_finds_the_least_loss);
	RUN(copies_on_gpus_are_counted_exactly);
	return check_done();
}
