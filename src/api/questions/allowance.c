/*
 * allowance.c
 *	  How much an owner has left under each quota that bears on it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "algo/timeline/budget.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/gauges.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_allowance);
VERSIONED_FUNCTION(resched_owners_beneath);

typedef struct Figures
{
	const char *rule; /* the column of quotas */
	const char *dimension;
	Span period;
	Amount cap;
	Amount used; /* negative for a rule about single bookings */
} Figures;

static Figures
figures_of(const KeyTimeline *kt, const Bound *bound, Span at)
{
	const Gauge *gauge = bound->gauge;
	Span period = bound->role == ROLE_BUDGET ? bound_reach(bound, at) : bound->span;

	if (gauge->kind < RULE_GAUGES)
	{
		Span allowed = {at.start, instant_plus(at.start, gauge->quota->rules[gauge->kind], gauge->quota->zone)};

		return (Figures){gauge->name, NULL, period, usage_in_hours(usage_of(AMOUNT_ONE, allowed)), -1};
	}
	if (bound->role == ROLE_BUDGET)
		return (Figures){"hours",
						 gauge->name,
						 period,
						 bound->cap,
						 usage_in_hours(spending_during(&kt->timeline, period, gauge->dimension).settled)};
	return (Figures){"amount",
					 gauge->name,
					 period,
					 bound->cap,
					 headroom_during(&kt->timeline, at, ASSUME_SETTLED).extremes[gauge->dimension].used};
}

static NullableDatum
models_cell(const Models *models)
{
	Datum *names = palloc(models->count * sizeof(Datum));

	for (int i = 0; i < models->count; i++)
		names[i] = CStringGetTextDatum(models->names[i]);
	return models->count == 0 ? NULL_CELL : CELL(array_argument(names, models->count, TEXTOID).value);
}

/* What has no end has no figure. */
static NullableDatum
figure_cell(Amount amount)
{
	return amount < 0 || amount >= AMOUNT_LIMIT ? NULL_CELL : amount_cell(amount);
}

static void
add_bound(const Rows *rows, const KeyTimeline *kt, const Bound *bound, Span at)
{
	Figures figures = figures_of(kt, bound, at);

	ROWS_ADD(rows,
			 CELL(bound->gauge->account->owner->name),
			 text_cell(figures.rule),
			 text_cell(figures.dimension),
			 models_cell(&bound->quota->models),
			 window_cell(figures.period),
			 figure_cell(figures.cap),
			 figure_cell(figures.used),
			 figures.used < 0 ? NULL_CELL : amount_cell(amount_max(figures.cap - figures.used, 0)),
			 CELL(Int64GetDatum(bound->quota->id)));
}

/* (owner, at) */
Datum
resched_allowance(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Datum owner = owner_argument(CELL(required_argument(ARG(0), "owner")), &view);
	Instant instant = PG_ARGISNULL(1) ? view.clock : PG_GETARG_TIMESTAMPTZ(1);
	Span at = {instant, instant_shift(instant, 1)};
	const KeyTimeline *kt;

	require_valid(!span_is_empty(at), "\"at\" must be finite", "Leave it out for the present.");
	if (owner == (Datum) 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to ask about owner \"%s\"", TextDatumGetCString(PG_GETARG_DATUM(0))),
				errhint("Row security hides quotas that bear on it."));
	kt = key_timeline_read(&builtin_rules()->quotas, &view, NULL, &owner, at);
	foreach_ptr (const Bound, bound, ledger_of(kt)->bounds)
		if (span_overlaps(bound->span, at) && span_set_contains(&bound->gauge->account->tenure.now, at))
			add_bound(&rows, kt, bound, at);
	return (Datum) 0;
}

/* (owner).  To one who may not ask about the owner, nobody is beneath it. */
Datum
resched_owners_beneath(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	const Rule *rule = &builtin_rules()->quotas;
	ReadView view = view_of_statement();
	Datum name = PointerGetDatum(PG_GETARG_TEXT_PP(0));
	OwnerTree *tree = owner_tree_read(may_see_figures(rule, &view, &name) ? rule->owners : NULL, rule_key(rule), &view);
	const Owner *top = owner_named(tree, name);

	foreach_ptr (Owner, owner, tree->owners)
		foreach_ptr (const Ancestry, ancestry, owner_ancestries(owner, SPAN_ALWAYS))
			if (ancestry->ancestor == top && (owner == top || may_list_owner(rule, &owner->name)))
				ROWS_ADD(&rows, CELL(owner->name), window_cell(ancestry->span));
	return (Datum) 0;
}
