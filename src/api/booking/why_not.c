/*
 * why_not.c
 *	  What keeps a booking off each instance, and how many copies one takes.
 */
#include "postgres.h"

#include "api/booking/request.h"
#include "api/common/spec_args.h"
#include "api/common/srf.h"
#include "placement/why_not.h"
#include "util/palloc_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_why_not);
VERSIONED_FUNCTION(resched_replica_capacity);

static KeyMap *
names_selected(const FleetFilter *filter)
{
	Fleet fleet = fleet_select(filter);
	KeyMap *names = key_map_create(rule_key(&builtin_rules()->instances), fleet.count);

	for (int i = 0; i < fleet.count; i++)
		key_map_put(names, &fleet.names[i], &fleet.names[i]);
	return names;
}

static void
add_reason(const Rows *rows, const Site *site, bool ever, const char *reason)
{
	ROWS_ADD(rows, CELL(site->account->key[0]), CELL(BoolGetDatum(ever)), text_cell(reason));
}

/* With every replica taking what one would take here. */
static bool
quotas_allow(const Survey *survey, const Site *site)
{
	Placement *placements = palloc(survey->part_count * sizeof(Placement));
	Takings takings = {0};

	if (survey->inquiry.wish.owner == (Datum) 0 ||
		!survey_place(survey, site->account, site->span, site_room(site, OUTLOOK_SETTLED), placements))
		return true;
	for (int i = 0; i < survey->job->replicas; i++)
		for (const Placement *part = placements; part < placements + survey->part_count; part++)
			inquiry_add_takings(
				&survey->inquiry, site->account->key[0], site->span, part->demand, part->pins, &takings);
	return inquiry_within_quotas(&survey->inquiry, &takings, site->span, OUTLOOK_SETTLED);
}

static void
explain_site(const Rows *rows, const Survey *survey, const Site *site)
{
	Obstacle obstacle = site_obstacle(survey, site, OUTLOOK_SETTLED);
	bool ever = obstacle.kind == OBSTACLE_NONE || can_ever_fit(survey, site);

	if (!ever)
		obstacle = lasting_obstacle(survey, site);
	if (obstacle.kind != OBSTACLE_NONE)
		add_reason(rows, site, ever, obstacle_text(survey, &obstacle));
	else
		add_reason(rows,
				   site,
				   true,
				   quotas_allow(survey, site) ? NULL : "quota: the owner's quota does not allow it during the window");
}

Datum
resched_why_not(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Order order = order_from_call(fcinfo);
	Reading reading = reading_of_statement();
	FleetFilter all = {order.filter.instance, order.filter.cluster, NULL_CELL, false};
	FleetFilter labelled = {all.instance, all.cluster, order.filter.labels, false};
	Fleet fleet = fleet_select(&all);
	KeyMap *have_labels = names_selected(&labelled);
	KeyMap *eligible = names_selected(&order.filter);
	const Survey *survey = survey_read(&order.job, &fleet, &reading, order.span);

	for (const Site *site = survey->sites; site < survey->sites + survey->count; site++)
	{
		if (key_map_find(have_labels, site->account->key) == NULL)
			add_reason(&rows, site, false, "label: it lacks a label that was asked for");
		else if (key_map_find(eligible, site->account->key) == NULL)
			add_reason(&rows, site, false, "unschedulable: placement passes it over");
		else
			explain_site(&rows, survey, site);
	}
	return (Datum) 0;
}

/* (instance, during, demand, pin_cpus, models) */
Datum
resched_replica_capacity(PG_FUNCTION_ARGS)
{
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	Wish wish = {.demand = demand_argument(fcinfo, 2),
				 .pin_cpus = flag_argument(fcinfo, 3),
				 .models = models_from_cell(optional_argument(fcinfo, 4)),
				 .obeys_gpu_strategy = true};
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	Account *account = inquiry_read(&inquiry, instance, span);
	Room room = room_during(&account->timeline, span, OUTLOOK_SETTLED);

	PG_RETURN_INT32(inquiry_count(&inquiry, account, span, &room, PG_INT32_MAX));
}
