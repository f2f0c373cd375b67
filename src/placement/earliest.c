/*
 * earliest.c
 *	  The first window in which a booking would fit.
 *
 * The tables are read forward in growing stretches, so that an early opening
 * costs little however much is booked after it.
 */
#include "postgres.h"

#include "placement/earliest.h"
#include "util/pg_allocator.h"

/* A stretch with fewer rows costs little more than starting its scans. */
#define FEW_ROWS 64

static int64
first_stretch(const StartSearch *search)
{
	Instant end = duration_end(&search->duration, search->within.start);
	int64 length;

	if (end == INSTANT_MAX || __builtin_sub_overflow(end, search->within.start, &length))
		return USECS_PER_DAY;
	return Max(length, 1);
}

static Instant
stretch_end(const StartSearch *search, Instant start, int64 length)
{
	Instant end = instant_shift(start, length);

	return end >= END_TIMESTAMP ? search->within.end : Min(end, search->within.end);
}

bool
earliest_in_timeline(KeyTimeline *kt, const Demand *demand, StartSearch *search, Span *found)
{
	Timeline *timeline = &kt->timeline;
	int64 length = first_stretch(search);
	Timeline timeless;
	SearchState state;

	key_timeline_read_timeless(kt);
	timeless = *timeline;
	state = search_begin(&pg_allocator,
						 demand,
						 kt->rule->devices != NULL && needs_gpus(demand, kt) ? &devices_of(kt)->gpus : NULL,
						 search->duration,
						 search->assume);

	for (Instant start = search->within.start; start < search->within.end && search->rows_left >= 0;)
	{
		Span stretch = {start, stretch_end(search, start, length)};
		int rows;

		timeline->entry_count = timeless.entry_count;
		timeline->holding_count = timeless.holding_count;
		key_timeline_read_span(kt, stretch);
		if (search_continue(&state, timeline, stretch, found))
			return true;

		rows = timeline->entry_count - timeless.entry_count;
		search->rows_left -= rows;
		if (__builtin_mul_overflow(length, rows < FEW_ROWS ? 8 : 2, &length))
			length = PG_INT64_MAX;
		start = stretch.end;
	}
	return search->rows_left >= 0 && search_finish(&state, found);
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
earliest_under_constraint(const Rule *rule, const ReadView *view, const Datum *key, const Demand *demand,
						  Dimensions *dimensions, StartSearch *search, Span *found)
{
	StartSearch onward = *search;
	bool opens;

	do
	{
		onward.within.start = storable_start(&rule->loads->window, onward.within.start);
		opens = earliest_in_timeline(key_timeline_create(rule, view, dimensions, key), demand, &onward, found);
		onward.within.start = found->start;
	} while (opens && storable_start(&rule->loads->window, found->start) != found->start);
	search->rows_left = onward.rows_left;
	return opens;
}

/* A booking that so many empty periods in a row have been too small for fits in none. */
#define MAX_EMPTY_PERIODS 800

/* When the first budget that has periods ends. */
static Instant
end_of_periods(const Ledger *ledger, Instant start)
{
	Instant end = INSTANT_MAX;

	foreach_ptr (const Bound, bound, ledger->bounds)
		if (bound->role == ROLE_BUDGET && bound->quota->period != NULL && bound->span.end > start)
			end = Min(end, bound->span.end);
	return end;
}

/* For each holding, when the owner is in the account of its gauge.  A quota in flight may have taken that away. */
static const Span *
times_charged(const Ledger *ledger, const Demand *demand, Instant from)
{
	Span *charged = palloc(demand->count * sizeof(Span));

	for (int i = 0; i < demand->count; i++)
	{
		const Gauge *gauge = ledger_gauge(ledger, demand->holdings[i].dimension);

		charged[i] = gauge == NULL ? SPAN_NEVER : span_in_account(gauge->account, (Span){from, INSTANT_MAX});
	}
	return charged;
}

static Instant
start_within_budgets(const KeyTimeline *kt, const Demand *demand, StartSearch *search, Span window)
{
	const Span *charged = times_charged(ledger_of(kt), demand, window.start);
	Instant start = demand_within_budgets(demand, charged, &kt->timeline, window, search->assume);

	search->rows_left -= kt->timeline.entry_count;
	if (start == window.start || kt->timeline.entries->role == ROLE_LOAD ||
		++search->empty_periods <= MAX_EMPTY_PERIODS)
		return start;
	search->empty_periods = 0;
	return Max(start, Min(end_of_periods(ledger_of(kt), window.start), search->within.end));
}

/* A quota that begins later may measure in a way of its own, so a start is final only if it is given back. */
Instant
start_within_quotas(const FitCheck *fit, Takings takings, StartSearch *search, Instant start)
{
	const Rule *rule = &fit->builtin->quotas;
	const Datum *owner = &fit->spec.owner;
	Span window = {start, duration_end(&search->duration, start)};
	StartSearch onward = *search;
	Demand demand;
	Span allowed;
	bool opens;

	if (fit_within_quotas(fit, &takings, window, search->assume))
		return start;
	demand =
		takings_on_gauges(fit, key_timeline_read(rule, fit->view, fit->dimensions, owner, window), &takings, window);
	onward.within.start = start;
	opens =
		earliest_in_timeline(key_timeline_create(rule, fit->view, fit->dimensions, owner), &demand, &onward, &allowed);
	search->rows_left = onward.rows_left;
	if (!opens)
		return INSTANT_MAX;
	return start_within_budgets(
		key_timeline_read(rule, fit->view, fit->dimensions, owner, allowed), &demand, search, allowed);
}

/* What it takes depends on the GPUs that it would get. */
static Takings
takings_during(const FitCheck *fit, Datum instance, Span span, Assumption assume)
{
	Assignment assignment;
	Takings takings = {fit->spec.demand, NIL};

	if (fit->spec.owner != (Datum) 0 &&
		takes_beyond_demand(&(Holder){.demand = fit->spec.demand, .exclusive = fit->spec.exclusive}) &&
		fit_place(fit, fit_read(fit, instance, span), span, assume, &assignment))
		fit_add_takings(fit, instance, assignment.demand, assignment.pins, &takings);
	return takings;
}

static bool
has_unlike_gpus(const KeyTimeline *kt)
{
	const Gpus *gpus = &devices_of(kt)->gpus;

	for (int i = 1; i < gpus->count; i++)
		if (!gpus_are_alike(&gpus->items[i], gpus->items) || gpus->items[i].memory != gpus->items->memory)
			return true;
	return false;
}

/* The first start before "limit" at which a booking enters or leaves the window, so that it may get other GPUs. */
static Instant
next_choice(const FitCheck *fit, Datum instance, Span window, Instant limit)
{
	int64 length = span_is_bounded(window) ? window.end - window.start : PG_INT64_MAX;
	const KeyTimeline *kt;

	if (fit->demand.gpus.count == 0 || !has_unlike_gpus(fit_read(fit, instance, window)))
		return limit;
	kt = fit_read(fit, instance, (Span){window.start, instant_shift(limit, length)});
	for (const Entry *entry = kt->timeline.entries; entry < kt->timeline.entries + kt->timeline.entry_count; entry++)
	{
		Instant change =
			entry->span.start >= window.end ? instant_shift(entry->span.start, 1 - length) : entry->span.end;

		if (entry->role == ROLE_LOAD && change > window.start)
			limit = Min(limit, change);
	}
	return limit;
}

/* The instance and the quotas take turns at putting the start off, until they agree. */
bool
earliest_on_instance(const FitCheck *fit, Datum instance, StartSearch *search, Span *found)
{
	const Rule *rule = &fit->builtin->instances;
	Instant from = search->within.start;
	bool agreed = false;

	search->empty_periods = 0;
	while (!agreed && search->within.start < search->within.end &&
		   earliest_in_timeline(
			   key_timeline_create(rule, fit->view, fit->dimensions, &instance), &fit->demand, search, found))
	{
		search->within.start =
			start_within_quotas(fit, takings_during(fit, instance, *found, search->assume), search, found->start);
		agreed = search->within.start == found->start;
		if (!agreed)
			search->within.start = next_choice(fit, instance, *found, search->within.start);
	}
	search->within.start = from;
	return agreed;
}
