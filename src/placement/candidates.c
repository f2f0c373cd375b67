/*
 * candidates.c
 *	  A fleet, read for one window, on which a job is to be placed.
 */
#include "postgres.h"

#include "placement/candidates.h"
#include "util/palloc_allocator.h"

static void
inquire_about_parts(Survey *survey)
{
	const Job *job = survey->job;

	survey->part_count = Max(job->part_count, 1);
	survey->parts = job->part_count == 0 ? &survey->inquiry : palloc(job->part_count * sizeof(Inquiry));
	for (int i = 0; i < job->part_count; i++)
	{
		Inquiry *part = &survey->parts[i];

		*part = survey->inquiry;
		part->wish.demand = job->parts[i];
		part->wish.pin_cpus &= resources_amount(job->parts[i], "cpu") > 0;
		part->ask = ask_create(part->dimensions, job->parts[i], false, job->wish.models, job->wish.cards);
	}
}

Survey *
survey_read(const Job *job, const Fleet *fleet, Reading *reading, Span span)
{
	Survey *survey = palloc(sizeof(Survey));
	List *accounts;

	*survey = (Survey){.job = job,
					   .inquiry = inquiry_begin(reading, &job->wish),
					   .span = span,
					   .sites = palloc(fleet->count * sizeof(Site)),
					   .count = fleet->count};
	inquire_about_parts(survey);
	if (job->strategy->weighs_cards)
		reading->pins = Max(reading->pins, PINS_OF_CARDS);
	reading->supply_ahead = true;
	accounts = fleet_read(fleet, reading, survey->inquiry.dimensions, span);
	for (int i = 0; i < fleet->count; i++)
		survey->sites[i] = (Site){list_nth(accounts, i), fleet->clusters[i], span, palloc0(sizeof(Room))};
	return survey;
}

void
survey_refresh(const Survey *survey, Site *site)
{
	const Inquiry *inquiry = &survey->inquiry;

	site->account =
		account_read(site->account->rule, inquiry->reading, inquiry->dimensions, site->account->key, survey->span);
	site->span = survey->span;
	site->room->extremes = NULL;
}

const Room *
site_room(const Site *site, Outlook outlook)
{
	if (site->room->extremes == NULL ||
		(site->room->outlook != outlook && account_any_writer(site->account) != NO_WRITER))
		*site->room = room_during(&site->account->timeline, site->span, outlook);
	return site->room;
}

bool
survey_place(const Survey *survey, Account *account, Span span, const Room *room, Placement *placements)
{
	Room left;

	if (survey->part_count == 1)
		return inquiry_place_in(survey->parts, account, span, room, placements);
	left = room_copy(room);
	for (int i = 0; i < survey->part_count; i++)
	{
		if (!inquiry_place_in(&survey->parts[i], account, span, &left, &placements[i]))
			return false;
		inquiry_take(&survey->parts[i], &placements[i], &left);
	}
	return true;
}

int
survey_count(const Survey *survey, const Site *site, const Room *room, int most)
{
	if (survey->part_count == 1)
		return inquiry_count(survey->parts, site->account, site->span, room, most);
	return survey_place(survey, site->account, site->span, room, palloc(survey->part_count * sizeof(Placement)));
}

Resources
job_total(const Job *job)
{
	ResourcesBuilder total = {.env = &server_env};
	ResourcesReader reader = resources_reader(job->wish.demand);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		resources_add(
			&total, quantity.name, quantity.length, amount_min(quantity.amount * job->replicas, AMOUNT_LIMIT - 1));
	return resources_finish(&total);
}
