/*
 * test_tally.c
 *	  A tally's bounds against the load at every instant, however it is debited and refilled.
 */
#include "check.h"

#include "algo/timeline/tally.h"

#define HORIZON 3000
#define ROUNDS 300

static Span
random_span(int longest)
{
	Instant start = random_below(HORIZON - longest);

	return (Span){start, start + random_between(1, longest)};
}

static const Stretch *
stretch_at(const Tally *tally, Instant instant)
{
	int i = tally->count - 1;

	while (tally->stretches[i].start > instant)
		i--;
	return &tally->stretches[i];
}

static Timeline
new_timeline(void)
{
	return timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_LIMITS);
}

static void
add_load(Timeline *timeline, RowState row_state, Span span, Amount amount, Amount *levels)
{
	timeline_add(timeline, ROLE_LOAD, row_state, span);
	timeline_hold(timeline, DIMENSION_UNITS, amount);
	for (Instant instant = span.start; instant < span.end; instant++)
		levels[instant] += amount;
}

static Tally
scan(const Timeline *timeline, Span span)
{
	return *tallies_of_timeline(timeline, span, (int[]){DIMENSION_UNITS}, 1);
}

static bool
bounds_hold(const Tally *tally, const Amount *committed, const Amount *in_flight)
{
	for (Instant instant = 0; instant < HORIZON; instant += 7)
	{
		const Stretch *stretch = stretch_at(tally, instant);

		if (stretch->most < committed[instant] + in_flight[instant] || stretch->least > committed[instant])
			return false;
	}
	return tally->stretches[0].start == INSTANT_MIN && tally->count <= MAX_STRETCHES;
}

static void
bounds_hold_through_debits_and_refills(void)
{
	Amount *committed = allocate_zeroed(&test_allocator, HORIZON, sizeof(Amount));
	Amount *in_flight = allocate_zeroed(&test_allocator, HORIZON, sizeof(Amount));
	Timeline timeline = new_timeline();
	Tally tally = {&STRETCH_UNKNOWN, 1, 1};
	int most_stretches = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		Span span = random_span(round % 10 == 0 ? HORIZON - 1 : 400);
		Tally fresh = scan(&timeline, span);

		tally = tally_overlay(&test_allocator, &tally, &fresh, span);
		most_stretches = tally.count > most_stretches ? tally.count : most_stretches;
		if (!CHECK(bounds_hold(&tally, committed, in_flight)))
			return;
		tally.allocated = tally.allocated < MAX_STRETCHES ? tally.allocated : MAX_STRETCHES;
		for (int i = 0; i < 20; i++)
		{
			bool commits = random_below(4) > 0;
			Span window = random_span(50);
			Amount amount = random_between(1, 5);

			add_load(
				&timeline, commits ? ROW_COMMITTED : ROW_IN_FLIGHT, window, amount, commits ? committed : in_flight);
			tally_debit(&tally, window, amount);
		}
		fresh = tally_summary(&test_allocator, &tally, span);
		if (!CHECK(bounds_hold(&tally, committed, in_flight) && bounds_hold(&fresh, committed, in_flight)))
			return;
	}
	CHECK(most_stretches > MAX_FRESH_STRETCHES);
}

static void
a_few_loads_are_known_exactly(void)
{
	Amount levels[HORIZON] = {0};
	Timeline timeline = new_timeline();
	Stretch space[MAX_STRETCHES];
	Tally tally;

	for (int i = 0; i < 100; i++)
		add_load(&timeline, ROW_COMMITTED, random_span(200), random_between(1, 5), levels);
	tally = scan(&timeline, (Span){100, 2000});
	tally = (Tally){memcpy(space, tally.stretches, tally.count * sizeof(Stretch)), tally.count, MAX_STRETCHES};
	tally_debit(&tally, (Span){50, 555}, 3);
	for (Instant instant = 0; instant < HORIZON; instant++)
	{
		bool is_known = instant >= 100 && instant < 2000;

		CHECK_INT(stretch_at(&tally, instant)->most,
				  is_known ? levels[instant] + (instant < 555 ? 3 : 0) : LOAD_UNKNOWN);
		CHECK_INT(stretch_at(&tally, instant)->least, is_known ? levels[instant] : 0);
	}
}

/* Refills one span after another, each of which has a load at every other instant. */
static Tally
refilled_in_turn(int spans, int length, int gap)
{
	Tally tally = {&STRETCH_UNKNOWN, 1, 1};

	for (Instant start = 0; start < (Instant) spans * (length + gap); start += length + gap)
	{
		Span span = {start, start + length};
		Timeline timeline = new_timeline();
		Tally fresh;

		for (Instant instant = start; instant < span.end; instant += 2)
		{
			timeline_add(&timeline, ROLE_LOAD, ROW_COMMITTED, (Span){instant, instant + 1});
			timeline_hold(&timeline, DIMENSION_UNITS, 1);
		}
		fresh = scan(&timeline, span);
		tally = tally_overlay(&test_allocator, &tally, &fresh, span);
		CHECK(tally.count <= MAX_STRETCHES);
	}
	return tally;
}

static void
merging_forgets_no_time_that_is_known(void)
{
	Tally tally = refilled_in_turn(20, 500, 100);

	for (Instant instant = 0; instant < 20 * 600; instant++)
		CHECK_INT(stretch_at(&tally, instant)->most == LOAD_UNKNOWN, instant % 600 >= 500);
}

static void
many_gaps_take_no_more_space(void)
{
	Tally tally = refilled_in_turn(1000, 2, 1);

	CHECK_INT(stretch_at(&tally, 999 * 3)->most, 1);
}

static void
a_contradiction_is_found_at_one_instant(void)
{
	Tally upper = {(Stretch[]){{INSTANT_MIN, 9, 0}, {5, 2, 0}, {6, 9, 0}}, 3, 3};

	CHECK(tally_exceeds(&(Tally){(Stretch[]){{INSTANT_MIN, 3, 3}}, 1, 1}, &upper));
	CHECK(!tally_exceeds(&(Tally){(Stretch[]){{INSTANT_MIN, 3, 3}, {5, 2, 2}, {6, 9, 9}}, 3, 3}, &upper));
}

int
main(void)
{
	RUN(bounds_hold_through_debits_and_refills);
	RUN(a_few_loads_are_known_exactly);
	RUN(merging_forgets_no_time_that_is_known);
	RUN(many_gaps_take_no_more_space);
	RUN(a_contradiction_is_found_at_one_instant);
	return check_done();
}
