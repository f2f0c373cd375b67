/*
 * test_timeline.c
 *	  The sweep, the judge and their parts, against a counter for each instant.
 */
#include "check.h"

#include "algo/timeline/budget.h"
#include "algo/timeline/entry_index.h"
#include "algo/timeline/headroom.h"
#include "algo/timeline/sweep.h"
#include "algo/timeline/verdict.h"

#define HORIZON 30
#define ROUNDS 3000

typedef struct Counters
{
	int load[ROW_STATES][HORIZON];
	int supply[ROW_STATES][HORIZON];
} Counters;

static Span
random_span(void)
{
	Instant start = random_below(HORIZON);

	return (Span){start, random_between(start + 1, HORIZON)};
}

static void
add(Timeline *timeline, Role role, RowState row_state, Span span, int amount)
{
	timeline_add(timeline, role, row_state, span)->xid = row_state == ROW_IN_FLIGHT ? 7 : NO_XID;
	timeline_hold(timeline, DIMENSION_UNITS, amount);
}

static Timeline
random_timeline(Counters *counters)
{
	Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_SUPPLY);
	int count = (int) random_below(40);

	*counters = (Counters){0};
	for (int i = -1; i < count; i++)
	{
		Role role = i < 0 || random_below(4) == 0 ? ROLE_SUPPLY : ROLE_LOAD;
		RowState row_state = i < 0 ? ROW_COMMITTED : (RowState) random_below(ROW_STATES);
		Span span = i < 0 ? (Span){0, HORIZON} : random_span();
		int amount = (int) random_below(i < 0 ? 20 : 5);

		add(&timeline, role, row_state, span, amount);
		for (Instant at = span.start; at < span.end; at++)
			(role == ROLE_LOAD ? counters->load : counters->supply)[row_state][at] += amount;
	}
	return timeline;
}

static int
net(const Counters *counters, RowState row_state, Instant at)
{
	return counters->load[row_state][at] - counters->supply[row_state][at];
}

static Verdict
verdict_at(const Counters *counters, Instant at)
{
	int settled = net(counters, ROW_COMMITTED, at) + net(counters, ROW_OWN_INSERT, at);

	if ((net(counters, ROW_OWN_INSERT, at) <= net(counters, ROW_OWN_DELETE, at) &&
		 counters->load[ROW_OWN_INSERT][at] <= counters->load[ROW_OWN_DELETE][at]) ||
		settled + counters->load[ROW_IN_FLIGHT][at] <= 0)
		return VERDICT_FITS;
	return settled - counters->supply[ROW_IN_FLIGHT][at] > 0 ? VERDICT_FULL : VERDICT_UNDECIDED;
}

static void
verdicts_match_the_counters(void)
{
	int seen[VERDICT_FULL + 1] = {0};

	for (int round = 0; round < ROUNDS; round++)
	{
		Counters counters;
		Timeline timeline = random_timeline(&counters);
		Span span = random_span();
		Growth growth = growth_everywhere(&test_allocator, span);
		Finding finding = judge(&timeline, &growth);
		SpanSet clear = judge_clear_spans(&timeline, span);
		Verdict worst = VERDICT_FITS;

		for (Instant at = span.start; at < span.end; at++)
		{
			worst = verdict_at(&counters, at) > worst ? verdict_at(&counters, at) : worst;
			CHECK_INT(span_set_contains(&clear, (Span){at, at + 1}), verdict_at(&counters, at) == VERDICT_FITS);
		}
		if (!CHECK_INT(finding.verdict, worst))
			return;
		CHECK(worst != VERDICT_UNDECIDED || finding.xid == 7);
		seen[worst]++;
		test_allocator_reset();
	}
	CHECK(seen[VERDICT_FITS] > 100 && seen[VERDICT_UNDECIDED] > 100 && seen[VERDICT_FULL] > 100);
}

static void
room_and_spending_match_the_counters(void)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		Counters counters;
		Timeline timeline = random_timeline(&counters);
		Span span = random_span();
		Headroom room = headroom_during(&timeline, span, ASSUME_SETTLED);
		Amount least = AMOUNT_UNLIMITED;
		int spent = 0;

		for (Instant at = span.start; at < span.end; at++)
		{
			least = amount_min(least, -net(&counters, ROW_COMMITTED, at) - net(&counters, ROW_OWN_INSERT, at));
			spent += counters.load[ROW_COMMITTED][at] + counters.load[ROW_OWN_INSERT][at];
		}
		if (!CHECK_INT(headroom_free(&room, DIMENSION_UNITS), least) ||
			!CHECK_INT(spending_during(&timeline, span, DIMENSION_UNITS).settled, spent))
			return;
		test_allocator_reset();
	}
}

static Amount
worst_free(const Timeline *timeline, Span span)
{
	Headroom room = headroom_during(timeline, span, ASSUME_WORST);

	return headroom_free(&room, DIMENSION_UNITS);
}

static void
versions_of_a_row_count_as_the_largest(void)
{
	Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_SUPPLY);

	add(&timeline, ROLE_LOAD, ROW_IN_FLIGHT, (Span){0, 2}, 3);
	add(&timeline, ROLE_LOAD, ROW_IN_FLIGHT, (Span){1, 3}, 5);
	add(&timeline, ROLE_LOAD, ROW_IN_FLIGHT, (Span){0, 4}, 1);
	timeline_take_largest(&timeline, (int[]){0, 2, 1}, 3);
	CHECK_INT(worst_free(&timeline, (Span){3, 4}), -1);
	CHECK_INT(worst_free(&timeline, (Span){0, 1}), -3);
	CHECK_INT(worst_free(&timeline, (Span){1, 2}), -5);
	CHECK_INT(worst_free(&timeline, (Span){2, 3}), -5);
}

static void
many_versions_count_as_the_largest(void)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_SUPPLY);
		int count = (int) random_between(2, 70);
		int entries[70];
		int largest[HORIZON] = {0};

		for (int i = 0; i < count; i++)
		{
			Span span = random_span();
			int amount = (int) random_below(100);

			add(&timeline, ROLE_LOAD, ROW_IN_FLIGHT, span, amount);
			entries[i] = i;
			for (Instant at = span.start; at < span.end; at++)
				largest[at] = amount > largest[at] ? amount : largest[at];
		}
		timeline_take_largest(&timeline, entries, count);
		for (Instant at = 0; at < HORIZON; at++)
			if (!CHECK_INT(worst_free(&timeline, (Span){at, at + 1}), -largest[at]))
				return;
		test_allocator_reset();
	}
}

static void
the_lowest_of_many_limits_applies(void)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_LIMITS);
		Sweep sweep;

		for (int i = (int) random_below(12); i > 0; i--)
			add(&timeline, ROLE_LIMIT, ROW_COMMITTED, random_span(), (int) random_below(100));
		for (sweep = sweep_begin(&timeline, random_span()); sweep_next(&sweep);)
		{
			Amount lowest = AMOUNT_UNLIMITED;

			for (int i = 0; i < timeline.entry_count; i++)
				if (span_overlaps(timeline.entries[i].span, sweep.span))
					lowest = amount_min(lowest, timeline.holdings[i].amount);
			if (!CHECK(sweep_capacity(&sweep, DIMENSION_UNITS, ASSUME_SETTLED) == lowest))
				return;
		}
		test_allocator_reset();
	}
}

/* Each entry has a holding of its own, which stands for it. */
static uint64_t
entries_overlapping(const Timeline *timeline, Span span)
{
	uint64_t sum = 0;

	for (int i = 0; i < timeline->entry_count; i++)
		if (span_overlaps(timeline->entries[i].span, span))
			sum += UINT64_C(1) << timeline->entries[i].first;
	return sum;
}

static void
an_index_finds_what_overlaps(void)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		Counters counters;
		Timeline timeline = random_timeline(&counters);
		EntryIndex index = entry_index_create(&timeline, 1000);
		Span span = random_span();
		const Timeline *part = entry_index_search(&index, span);

		if (!CHECK_INT(entries_overlapping(part, SPAN_ALWAYS), entries_overlapping(&timeline, span)))
			return;
		test_allocator_reset();
	}
}

static void
the_lowest_limit_applies(void)
{
	Timeline timeline = timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_LIMITS);

	add(&timeline, ROLE_LIMIT, ROW_COMMITTED, (Span){0, 3}, 9);
	add(&timeline, ROLE_LIMIT, ROW_IN_FLIGHT, (Span){1, 2}, 4);
	CHECK_INT(worst_free(&timeline, (Span){1, 2}), 4);
	CHECK_INT(worst_free(&timeline, (Span){2, 3}), 9);
	CHECK(worst_free(&timeline, (Span){3, 4}) == AMOUNT_UNLIMITED);
}

static void
sorting_is_stable_at_any_spread(void)
{
	for (int round = 0; round < 200; round++)
	{
		int count = (int) random_below(3000);
		int shift = (int) random_below(64);
		SortItem *items = allocate(&test_allocator, count, sizeof(SortItem));
		int64_t sum = 0;

		for (int i = 0; i < count; i++)
			items[i] = (SortItem){(int64_t) random_next() >> (i % 50 == 0 ? 0 : shift), i};
		sort_items(&test_allocator, items, count);
		for (int i = 0; i < count; i++)
		{
			sum += items[i].value - i;
			if (i > 0 && !CHECK(items[i - 1].key < items[i].key ||
								(items[i - 1].key == items[i].key && items[i - 1].value < items[i].value)))
				return;
		}
		CHECK_INT(sum, 0);
		test_allocator_reset();
	}
}

/* The lookup compares a name's ends, and its middle only if it is long. */
static void
names_that_differ_in_any_byte_are_told_apart(void)
{
	Dimensions *dimensions = dimensions_create(&test_allocator);
	int first = dimensions->count;

	for (int pass = 0; pass < 2; pass++)
	{
		int expected = first;

		for (int length = 1; length <= 40; length++)
		{
			for (int odd = 0; odd <= length; odd++)
			{
				char *name = memset(allocate(&test_allocator, length, 1), 'a', length);

				if (odd < length)
					name[odd] = 'b';
				CHECK_INT(dimensions_intern(dimensions, CLASS_AMOUNT, name, length), expected++);
				CHECK_INT(dimensions_intern(dimensions, CLASS_PIN, name, length), expected++);
			}
		}
	}
}

static void
a_pin_is_the_dimension_of_its_name(void)
{
	Dimensions *dimensions = dimensions_create(&test_allocator);

	for (int round = 0; round < ROUNDS; round++)
	{
		Pin pin = {(PinKind) random_below(PIN_KINDS), (int) random_between(0, USUAL_ORDINALS + 4)};
		char name[PIN_NAME_SIZE];
		int length = pin_name(pin, name);

		CHECK_INT(dimensions_intern_pin(dimensions, pin), dimensions_intern(dimensions, CLASS_PIN, name, length));
	}
}

int
main(void)
{
	RUN(verdicts_match_the_counters);
	RUN(room_and_spending_match_the_counters);
	RUN(versions_of_a_row_count_as_the_largest);
	RUN(many_versions_count_as_the_largest);
	RUN(the_lowest_limit_applies);
	RUN(the_lowest_of_many_limits_applies);
	RUN(an_index_finds_what_overlaps);
	RUN(sorting_is_stable_at_any_spread);
	RUN(names_that_differ_in_any_byte_are_told_apart);
	RUN(a_pin_is_the_dimension_of_its_name);
	return check_done();
}
