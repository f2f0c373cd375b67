/*
 * earliest.c
 *	  The first window in which a booking would fit.
 *
 * The tables are read forward in growing stretches, so that an early opening
 * costs little however much is booked after it.
 */
#include "postgres.h"

#include "placement/earliest.h"
#include "util/palloc_allocator.h"

/* A stretch with fewer rows costs little more than starting its scans. */
#define FEW_ROWS 64

static int64
first_stretch(const Quest *quest)
{
	Instant end = duration_end(&quest->duration, quest->within.start);
	int64 length;

	if (end == INSTANT_MAX || __builtin_sub_overflow(end, quest->within.start, &length))
		return USECS_PER_DAY;
	return Max(length, 1);
}

static Instant
stretch_end(const Quest *quest, Instant start, int64 length)
{
	Instant end = instant_shift(start, length);

	return end >= END_TIMESTAMP ? quest->within.end : Min(end, quest->within.end);
}

bool
account_opening(Account *account, const Ask *ask, Quest *quest, Span *found)
{
	Timeline *timeline = &account->timeline;
	int64 length = first_stretch(quest);
	Timeline timeless;
	Search search;

	account_read_devices(account);
	timeless = *timeline;
	search = search_begin(&server_env,
						  ask,
						  account->rule->devices != NULL && needs_cards(ask, account) ? &account->devices.cards : NULL,
						  quest->duration,
						  quest->outlook);

	for (Instant start = quest->within.start; start < quest->within.end && quest->rows_left >= 0;)
	{
		Span stretch = {start, stretch_end(quest, start, length)};
		int rows;

		timeline->entry_count = timeless.entry_count;
		timeline->holding_count = timeless.holding_count;
		account_read_span(account, stretch);
		if (search_continue(&search, timeline, stretch, found))
			return true;

		rows = timeline->entry_count - timeless.entry_count;
		quest->rows_left -= rows;
		if (__builtin_mul_overflow(length, rows < FEW_ROWS ? 8 : 2, &length))
			length = PG_INT64_MAX;
		start = stretch.end;
	}
	return quest->rows_left >= 0 && search_finish(&search, found);
}

/* The first instant, from this one on, at which a row's window can start. */
static Instant
storable_start(const WindowColumns *window, Instant instant)
{
	Instant value = window->open_start ? instant_before(instant, window->type) : instant;
	int64 rest = value % window->precision;

	value = instant_shift(value, rest > 0 ? window->precision - rest : -rest);
	return window->open_start ? instant_after(value, window->type) : value;
}

bool
table_opening(const Rule *rule, const Reading *reading, const Datum *key, const Ask *ask, Dimensions *dimensions,
			  Quest *quest, Span *found)
{
	Quest onward = *quest;
	bool opens;

	do
	{
		onward.within.start = storable_start(&rule->loads->window, onward.within.start);
		opens = account_opening(account_create(rule, reading, dimensions, key), ask, &onward, found);
		onward.within.start = found->start;
	} while (opens && storable_start(&rule->loads->window, found->start) != found->start);
	quest->rows_left = onward.rows_left;
	return opens;
}

Instant
start_within_quotas(const Inquiry *inquiry, Takings takings, Quest *quest, Instant start)
{
	const Rule *rule = &inquiry->builtin->quotas;
	const Datum *owner = &inquiry->wish.owner;
	Ask ask;
	Quest onward = *quest;
	Account *account;
	Span allowed;
	bool opens;

	if (*owner == (Datum) 0 ||
		(takings.stretches != NIL &&
		 inquiry_within_quotas(
			 inquiry, &takings, (Span){start, duration_end(&quest->duration, start)}, quest->outlook)))
		return start;
	ask = ask_create(inquiry->dimensions, takings_at_peak(&takings), false, (Models){0}, 0);
	onward.within.start = start;
	opens =
		account_opening(account_create(rule, inquiry->reading, inquiry->dimensions, owner), &ask, &onward, &allowed);
	quest->rows_left = onward.rows_left;
	if (!opens)
		return INSTANT_MAX;
	account = account_read(rule, inquiry->reading, inquiry->dimensions, owner, allowed);
	return ask_within_budgets(&ask, &account->timeline, allowed, quest->outlook);
}

/* What it takes depends on the cards that it would get. */
static Takings
takings_during(const Inquiry *inquiry, Datum instance, Span span, Outlook outlook)
{
	Placement placement;
	Takings takings = {0};

	if (inquiry->wish.owner == (Datum) 0 ||
		!takes_beyond_demand(&(Holder){.demand = inquiry->wish.demand, .exclusive = inquiry->wish.exclusive}) ||
		!inquiry_place(inquiry, inquiry_read(inquiry, instance, span), span, outlook, &placement))
		return (Takings){inquiry->wish.demand, NIL};
	inquiry_add_takings(inquiry, instance, span, placement.demand, placement.pins, &takings);
	return takings;
}

/* The instance and the quotas take turns at putting the start off, until they agree. */
bool
inquiry_opening(const Inquiry *inquiry, Datum instance, Quest *quest, Span *found)
{
	const Rule *rule = &inquiry->builtin->instances;
	Instant from = quest->within.start;
	bool agreed = false;

	while (!agreed && quest->within.start < quest->within.end &&
		   account_opening(
			   account_create(rule, inquiry->reading, inquiry->dimensions, &instance), &inquiry->ask, quest, found))
	{
		quest->within.start = start_within_quotas(
			inquiry, takings_during(inquiry, instance, *found, quest->outlook), quest, found->start);
		agreed = quest->within.start == found->start;
	}
	quest->within.start = from;
	return agreed;
}
