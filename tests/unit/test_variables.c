#include "mpi-glue/variables.h"
#include "tests/unit/harness.h"

static char **split(const char *text)
{
    return g_strsplit(text, " ", -1);
}

static const char *joined(char **environment)
{
    g_auto(GStrv) taken = environment;
    return test_keep(g_strjoinv(" ", taken));
}

static const char *forward(Venue venue, const char *launcher, const char *own)
{
    g_auto(GStrv) ours = split(launcher);
    g_auto(GStrv) theirs = split(own);
    g_autoptr(GPtrArray) withheld = g_ptr_array_new();
    g_ptr_array_add(withheld, "AWS_*");
    Forwarding forwarding = {ours, withheld, NULL};
    return joined(variables_forward(&forwarding, venue, theirs));
}

static const RankPlace third_rank = {
    .rank = 2,
    .rank_count = 4,
    .placement = {.host = 1, .local_rank = 1, .local_size = 3, .cross_rank = 0, .cross_size = 1},
    .host_count = 2,
    .host = "qs3",
    .interfaces = "eth0,eth1",
    .ranks_per_gpu = 1,
    .master_address = "10.0.0.2",
    .store_address = "10.0.0.2",
    .attempt = 1,
};

static const char *placed(const RankPlace *place, const char *before, const char *name)
{
    g_auto(GStrv) environment = variables_place_rank(split(before), place, &(Forwarding){0});
    return test_keep(g_strdup(g_environ_getenv(environment, name)));
}

static void a_host_keeps_what_is_its_own(void)
{
    ASSERT_TEXT(forward(VENUE_HOST, "HOME=/a PATH=/b SSH_TTY=c CUDA_VISIBLE_DEVICES=0 D=e=f odd",
                        "HOME=/own PATH=/own"),
                "HOME=/own PATH=/b D=e=f");
}

static void a_container_keeps_its_images_software(void)
{
    const char *launcher = "PATH=/a LD_LIBRARY_PATH=/b PYTHONPATH=/c NCCL_DEBUG=INFO";
    ASSERT_TEXT(forward(VENUE_CONTAINER, launcher, "PATH=/i PYTHONPATH=/i NCCL_DEBUG=WARN"),
                "PATH=/i PYTHONPATH=/i NCCL_DEBUG=INFO");
    ASSERT_TEXT(forward(VENUE_CONTAINER, launcher, ""), "PYTHONPATH=/c NCCL_DEBUG=INFO");
}

static void withheld_names_and_other_launches_are_gone_everywhere(void)
{
    const char *launcher = "AWS_KEY=a RANK=3 SLURM_PROCID=3 PMI_FD=5 SLURM_JOB_ID=7 DISPLAY=:0";
    ASSERT_TEXT(forward(VENUE_THIS_MACHINE, launcher, launcher), "SLURM_JOB_ID=7 DISPLAY=:0");
    ASSERT_TEXT(forward(VENUE_HOST, launcher, "AWS_KEY=own"), "AWS_KEY=own SLURM_JOB_ID=7");
    Forwarding forwarding = {.launcher = (char *[]){"B=1", "HOME=/", "A=2", NULL}};
    ASSERT_TEXT(joined(variables_forwarded_names(&forwarding, VENUE_HOST)), "A B");
}

static void given_values_win(void)
{
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(given, "PATH", "/given");
    g_hash_table_insert(given, "MASTER_PORT", "1");
    Forwarding forwarding = {.given = given};
    RankPlace place = third_rank;
    place.master_port = 2;
    g_auto(GStrv) environment = variables_place_rank(
        variables_forward(&forwarding, VENUE_CONTAINER, (char *[]){"PATH=/image", NULL}), &place,
        &forwarding);
    ASSERT_TEXT(g_environ_getenv(environment, "PATH"), "/given");
    ASSERT_TEXT(g_environ_getenv(environment, "MASTER_PORT"), "1");
}

static void only_mpiruns_additions_are_taken(void)
{
    char *daemon[] = {"SAME=1", "CHANGED=1", NULL};
    char *arrived[] = {"SAME=1", "CHANGED=2", "PMI_FD=9", "PWD=/", "odd", "=x", NULL};
    ASSERT_TEXT(joined(variables_add_from_mpirun(split("CHANGED=0"), daemon, arrived)),
                "CHANGED=2 PMI_FD=9");
}

static void nccl_gets_an_exact_interface_unless_the_user_chose(void)
{
    ASSERT_TEXT(placed(&third_rank, "", "NCCL_SOCKET_IFNAME"), "=eth0,eth1");
    ASSERT_TEXT(placed(&third_rank, "NCCL_SOCKET_IFNAME=ib", "NCCL_SOCKET_IFNAME"), "ib");
}

static void torch_and_gloo_variables_come_with_their_ports(void)
{
    RankPlace place = third_rank;
    ASSERT_TEXT(placed(&place, "", "RANK"), NULL);
    ASSERT_TEXT(placed(&place, "", "HOROVOD_RANK"), NULL);
    place.master_port = 29500;
    place.store_port = 29501;
    ASSERT_TEXT(placed(&place, "", "RANK"), "2");
    ASSERT_TEXT(placed(&place, "", "GROUP_RANK"), "1");
    ASSERT_TEXT(placed(&place, "", "LOCAL_WORLD_SIZE"), "3");
    ASSERT_TEXT(placed(&place, "", "HOROVOD_GLOO_IFACE"), "eth0");
    ASSERT_TEXT(placed(&place, "HOROVOD_CONTROLLER=mpi", "HOROVOD_CONTROLLER"), "gloo");
    place.under_mpirun = true;
    ASSERT_TEXT(placed(&place, "", "HOROVOD_CONTROLLER"), NULL);
}

static void ranks_get_the_chosen_gpus(void)
{
    RankPlace place = third_rank;
    ASSERT_TEXT(placed(&place, "", "CUDA_VISIBLE_DEVICES"), NULL);
    place.gpus = "3,5";
    ASSERT_TEXT(placed(&place, "CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES"), "3,5");
    place.ranks_per_gpu = 2;
    ASSERT_TEXT(placed(&place, "", "CUDA_VISIBLE_DEVICES"), "3");
    ASSERT_TEXT(placed(&place, "", "NCCL_HOSTID"), "gpurun-rank-2");
    place.placement.local_rank = 2;
    ASSERT_TEXT(placed(&place, "", "CUDA_VISIBLE_DEVICES"), "5");
    place.gpus = NULL;
    place.gpu_count = 2;
    ASSERT_TEXT(placed(&place, "", "CUDA_VISIBLE_DEVICES"), "1");
}

/* A search of the whole environment for each of these would outlast the test's time limit. */
static void very_many_variables_keep_their_order_and_values(void)
{
    enum {
        COUNT = 200000
    };
    g_auto(GStrv) launcher = g_new0(char *, COUNT + 1);
    for (unsigned i = 0; i < COUNT; i++)
        launcher[i] = g_strdup_printf("V%06u=%u", i, i);
    g_auto(GStrv) forwarded = variables_forward(&(Forwarding){launcher}, VENUE_THIS_MACHINE, NULL);
    launcher[COUNT - 1][8] = '9';
    g_auto(GStrv) rank = variables_add_from_mpirun(g_strdupv(forwarded), forwarded, launcher);
    ASSERT_TEXT(forwarded[COUNT - 1], "V199999=199999");
    CU_ASSERT(g_strv_equal((const char *const *)rank, (const char *const *)launcher));
}

TESTS(TEST(very_many_variables_keep_their_order_and_values), TEST(a_host_keeps_what_is_its_own),
      TEST(a_container_keeps_its_images_software),
      TEST(withheld_names_and_other_launches_are_gone_everywhere), TEST(given_values_win),
      TEST(only_mpiruns_additions_are_taken),
      TEST(nccl_gets_an_exact_interface_unless_the_user_chose),
      TEST(torch_and_gloo_variables_come_with_their_ports), TEST(ranks_get_the_chosen_gpus));
