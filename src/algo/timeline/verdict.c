/*
 * verdict.c
 *	  Whether a transaction's changes to a timeline may stand.
 */
#include "algo/timeline/verdict.h"

#include "algo/timeline/budget.h"
#include "algo/timeline/entry_index.h"
#include "algo/timeline/sweep.h"

/* Bounds on what any instant of a span can come to. */
typedef struct Bounds
{
	Amount load;
	Amount capacity;
} Bounds;

static inline void
raise_by(Amount *bound, Amount amount)
{
	*bound = capped_sum(*bound, amount);
}

static void
bound_entry(const Timeline *timeline, const Entry *entry, Span span, Bounds *bounds)
{
	const Holding *holdings = entry_holdings(timeline, entry);

	if (entry->role == ROLE_LOAD)
	{
		for (int i = 0; i < entry->count; i++)
			raise_by(&bounds[holdings[i].dimension].load, amount_max(holdings[i].amount, 0));
	}
	else if (entry_is_limit(entry))
	{
		Amount unnamed = entry->role == ROLE_CLOSED_LIMIT ? 0 : AMOUNT_UNLIMITED;

		for (int i = 0; i < timeline->dimensions->count; i++)
			bounds[i].capacity = amount_min(bounds[i].capacity, entry_amount(timeline, entry, i, unnamed));
	}
	else if (entry->role == ROLE_SUPPLY && entry->row_state != ROW_IN_FLIGHT && span_contains(entry->span, span))
	{
		for (int i = 0; i < entry->count; i++)
			raise_by(&bounds[holdings[i].dimension].capacity, holdings[i].amount);
	}
}

/* Would it fit even if all loads met at one instant?  Then nothing need be sorted. */
static bool
fits_in_any_order(const Timeline *timeline, Span span)
{
	int count = timeline->dimensions->count;
	Bounds *bounds = allocate(timeline->alloc, count, sizeof(Bounds));

	if (timeline->failures != NULL)
		return false;
	for (int i = 0; i < count; i++)
		bounds[i] = (Bounds){0, timeline->bounding == BOUNDED_BY_SUPPLY ? 0 : AMOUNT_UNLIMITED};
	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].row_state != ROW_OWN_DELETE)
			bound_entry(timeline, &timeline->entries[i], span, bounds);
	for (int i = 0; i < count; i++)
		if (bounds[i].load > bounds[i].capacity && dimension_is_judged(timeline->dimensions, i))
			return false;
	return true;
}

static inline Verdict
judge_level(const Sweep *sweep, int dimension)
{
	if (sweep_free(sweep, dimension, ASSUME_WORST) >= 0 ||
		!dimension_is_judged(sweep->timeline->dimensions, dimension) || !sweep_tightened(sweep, dimension))
		return VERDICT_FITS;
	return sweep_free(sweep, dimension, ASSUME_BEST) < 0 ? VERDICT_FULL : VERDICT_UNDECIDED;
}

/*
 * Keeps the finding that explains most: the worst verdict, then the plainest
 * class of dimension, then the earliest.  It lasts while its figures do.
 */
static void
consider(const Timeline *timeline, Finding *kept, Finding found)
{
	const Dimensions *dimensions = timeline->dimensions;

	if (found.verdict > kept->verdict ||
		(found.verdict == kept->verdict &&
		 dimension_class(dimensions, found.dimension) < dimension_class(dimensions, kept->dimension)))
		*kept = found;
	else if (found.verdict == kept->verdict && found.dimension == kept->dimension && !found.is_budget &&
			 found.span.start == kept->span.end && found.capacity == kept->capacity && found.used == kept->used)
		kept->span.end = found.span.end;
}

static void
judge_part(const Sweep *sweep, const GrowthPart *part, Finding *kept)
{
	bool every = part->dimension == EVERY_DIMENSION;
	int end = every ? sweep->dimension_count : part->dimension + 1;

	for (int i = every ? 0 : part->dimension; i < end; i++)
	{
		Verdict verdict = judge_level(sweep, i);

		if (verdict != VERDICT_FITS)
			consider(sweep->timeline,
					 kept,
					 (Finding){.verdict = verdict,
							   .span = span_intersect(sweep->span, part->span),
							   .dimension = i,
							   .capacity = sweep_capacity(sweep, i, ASSUME_SETTLED),
							   .used = sweep_used(sweep, i, ASSUME_SETTLED)});
	}
}

static void
judge_levels(const Timeline *timeline, const Growth *growth, Finding *kept)
{
	Sweep sweep = sweep_begin(timeline, growth->hull);

	while (sweep_next(&sweep))
		for (int i = 0; i < growth->count; i++)
			if (span_overlaps(sweep.span, growth->parts[i].span))
				judge_part(&sweep, &growth->parts[i], kept);
}

/* The hull of the growth that falls under one dimension of a budget. */
static Span
growth_under(const Growth *growth, const Entry *budget, int dimension)
{
	Span hull = SPAN_NEVER;

	for (int i = 0; i < growth->count; i++)
		if (growth_part_covers(&growth->parts[i], dimension))
			hull = span_hull(hull, span_intersect(growth->parts[i].span, budget->span));
	return hull;
}

static Finding
judge_hours(const Timeline *timeline, const Entry *budget, const Holding *hours, Span grown)
{
	Spending spending = spending_during(timeline, budget->span, hours->dimension);
	Spending in_growth;
	Usage allowed = usage_of_hours(hours->amount);
	Finding finding = {.verdict = VERDICT_FITS,
					   .span = budget->span,
					   .dimension = hours->dimension,
					   .is_budget = true,
					   .capacity = hours->amount,
					   .used = usage_in_hours(spending.settled)};

	if (spending.worst <= allowed ||
		!(spending.added > 0 || timeline->lacks_baseline || budget_is_tightened(timeline, budget, hours)))
		return finding;

	/* A lower budget is held up only by load that is still to come. */
	in_growth = spending_during(timeline, grown, hours->dimension);
	if (spending.settled > allowed && budget->row_state != ROW_IN_FLIGHT && in_growth.settled > 0)
		finding.verdict = VERDICT_FULL;
	else if (in_growth.worst > 0)
		finding.verdict = VERDICT_UNDECIDED;
	return finding;
}

/* The worst finding among the dimensions of one budget. */
static Finding
judge_budget(const Timeline *timeline, const Entry *budget, const Growth *growth)
{
	const Holding *hours = entry_holdings(timeline, budget);
	Finding worst = {.verdict = VERDICT_FITS};

	for (int i = 0; i < budget->count; i++)
	{
		Span grown = growth_under(growth, budget, hours[i].dimension);
		Finding finding = span_is_empty(grown) ? worst : judge_hours(timeline, budget, &hours[i], grown);

		if (finding.verdict > worst.verdict)
			worst = finding;
	}
	return worst;
}

static bool
is_budget_in_force(const Entry *entry)
{
	return entry->role == ROLE_BUDGET && entry->row_state != ROW_OWN_DELETE;
}

/* The worst finding among all budgets.  Each is judged on the entries of its own span, since there may be many. */
static Finding
judge_budgets(const Timeline *timeline, const Growth *growth)
{
	const Entry *end = timeline->entries + timeline->entry_count;
	Finding worst = {.verdict = VERDICT_FITS};
	int count = 0;
	EntryIndex index;

	for (const Entry *entry = timeline->entries; entry < end; entry++)
		count += is_budget_in_force(entry);
	index = entry_index_create(timeline, count);
	for (const Entry *entry = timeline->entries; count > 0 && entry < end; entry++)
	{
		Finding finding;

		if (!is_budget_in_force(entry))
			continue;
		finding = judge_budget(entry_index_search(&index, entry->span), entry, growth);
		if (finding.verdict > worst.verdict)
			worst = finding;
	}
	return worst;
}

Finding
judge(const Timeline *timeline, const Growth *growth)
{
	Finding kept = {.verdict = VERDICT_FITS};

	if (!fits_in_any_order(timeline, growth->hull))
		judge_levels(timeline, growth, &kept);
	if (timeline->bounding == BOUNDED_BY_LIMITS)
	{
		Finding finding = judge_budgets(timeline, growth);

		if (finding.verdict > kept.verdict)
			kept = finding;
	}
	if (kept.verdict == VERDICT_UNDECIDED)
		kept.xid = timeline_xid(timeline, kept.span, kept.dimension);
	return kept;
}

static bool
budgets_fit(const Timeline *timeline, Span span)
{
	Growth growth = growth_everywhere(timeline->alloc, span);

	return judge_budgets(timeline, &growth).verdict == VERDICT_FITS;
}

static bool
levels_fit(const Sweep *sweep)
{
	for (int i = 0; i < sweep->dimension_count; i++)
		if (judge_level(sweep, i) != VERDICT_FITS)
			return false;
	return true;
}

SpanSet
judge_clear_spans(const Timeline *timeline, Span span)
{
	SpanSet clear = {0};
	Sweep sweep;

	if (!budgets_fit(timeline, span))
		return clear;
	if (fits_in_any_order(timeline, span))
	{
		span_set_add(timeline->alloc, &clear, span);
		return clear;
	}
	sweep = sweep_begin(timeline, span);
	while (sweep_next(&sweep))
		if (levels_fit(&sweep))
			span_set_add(timeline->alloc, &clear, sweep.span);
	return clear;
}
