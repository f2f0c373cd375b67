/*
 * test_slurm.c
 *	  Host lists and generic resources.
 */
#include <stdio.h>

#include "check.h"
#include "algo/parse/slurm.h"

static void
hosts_keep_their_order_and_padding(void)
{
	static const char *const expected[] = {"k08", "k09", "k10", "k7", "login", "r9n1x", "r9n2x", "r10n1x", "r10n2x"};
	HostList hosts;

	CHECK_INT(slurm_parse_hosts(&test_allocator, "k[08-10,7], login r[9-10]n[1-2]x,", &hosts), SLURM_OK);
	if (CHECK_INT(hosts.count, 9))
		for (int i = 0; i < hosts.count; i++)
			CHECK_STR(hosts.names[i], expected[i]);
}

static SlurmStatus
hosts_status(const char *text)
{
	HostList hosts;

	return slurm_parse_hosts(&test_allocator, text, &hosts);
}

static void
bad_host_lists_are_refused(void)
{
	CHECK_INT(hosts_status(""), SLURM_NO_NAME);
	CHECK_INT(hosts_status(", "), SLURM_NO_NAME);
	CHECK_INT(hosts_status("a[1"), SLURM_UNBALANCED);
	CHECK_INT(hosts_status("a1]"), SLURM_UNBALANCED);
	CHECK_INT(hosts_status("a[[1]]"), SLURM_UNBALANCED);
	CHECK_INT(hosts_status("a[]"), SLURM_BAD_RANGE);
	CHECK_INT(hosts_status("a[1,]"), SLURM_BAD_RANGE);
	CHECK_INT(hosts_status("a[2-1]"), SLURM_BAD_RANGE);
	CHECK_INT(hosts_status("a[-1]"), SLURM_BAD_RANGE);
	CHECK_INT(hosts_status("a[1-9999999999999999999]"), SLURM_BAD_RANGE);
	CHECK_INT(hosts_status("a;b"), SLURM_BAD_CHARACTER);
}

static void
limits_are_exact(void)
{
	char name[SLURM_MAX_NAME_BYTES + 10];

	CHECK_INT(hosts_status("a[1-100]b[1-1000]"), SLURM_OK);
	CHECK_INT(hosts_status("a[1-100]b[1-1000],c"), SLURM_TOO_MANY_HOSTS);
	snprintf(name, sizeof(name), "%0*d[9]", SLURM_MAX_NAME_BYTES - 1, 0);
	CHECK_INT(hosts_status(name), SLURM_OK);
	snprintf(name, sizeof(name), "%0*d[10]", SLURM_MAX_NAME_BYTES - 1, 0);
	CHECK_INT(hosts_status(name), SLURM_NAME_TOO_LONG);
}

static void
gres_fields_are_told_apart(void)
{
	GresList list;

	CHECK_INT(slurm_parse_gres(&test_allocator, "gpu:3090:2(S:0,1),gpu:2080ti,bw:lustre:no_consume:4G,nic", &list),
			  SLURM_OK);
	if (!CHECK_INT(list.count, 4))
		return;
	CHECK_STR(list.items[0].type, "3090");
	CHECK_INT(list.items[0].count, 2);
	CHECK_STR(list.items[1].type, "2080ti");
	CHECK_INT(list.items[1].count, 1);
	CHECK(list.items[1].consumed && !list.items[2].consumed);
	CHECK_INT(list.items[2].count, 4294967296);
	CHECK_STR(list.items[3].name, "nic");
	CHECK(list.items[3].type == NULL);
}

static void
bad_gres_is_refused(void)
{
	static const char *const texts[] = {"gpu:",
										":4",
										"gpu:1.5",
										"gpu:-1",
										"gpu:1,5",
										"gpu:a:b",
										"gpu:a:b:c:1",
										"gpu:4(S:0",
										"gpu:4(S)x",
										"a:8192P",
										"gpu:N/A"};
	GresList list;

	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
		CHECK_MSG(slurm_parse_gres(&test_allocator, texts[i], &list) != SLURM_OK, "accepted %s", texts[i]);
}

/* The sanitizers watch the rest. */
static void
random_text_gives_plain_names_or_is_refused(void)
{
	static const char alphabet[] = "[[]](),,--::aG0123";

	for (int round = 0; round < 20000; round++)
	{
		char text[10] = {0};
		HostList hosts;
		GresList list;

		for (int64_t i = random_below(sizeof(text)) - 1; i >= 0; i--)
			text[i] = alphabet[random_below(sizeof(alphabet) - 1)];
		if (slurm_parse_hosts(&test_allocator, text, &hosts) == SLURM_OK)
			CHECK_MSG(strpbrk(hosts.names[hosts.count - 1], "[],") == NULL, "%s", text);
		if (slurm_parse_gres(&test_allocator, text, &list) == SLURM_OK && list.count > 0)
			CHECK_MSG(strpbrk(list.items[0].name, "():,") == NULL, "%s", text);
		test_allocator_reset();
	}
}

int
main(void)
{
	RUN(hosts_keep_their_order_and_padding);
	RUN(bad_host_lists_are_refused);
	RUN(limits_are_exact);
	RUN(gres_fields_are_told_apart);
	RUN(bad_gres_is_refused);
	RUN(random_text_gives_plain_names_or_is_refused);
	return check_done();
}
