// The words that destructive.cpp knows, and the means to look them up.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace karsa::destructive {

using Words = std::span<const std::string>;
using Choices = std::initializer_list<std::string_view>;

inline Words tail(Words words, size_t count) { return words.last(std::min(words.size(), count)); }
inline Words front(Words words, size_t count) { return words.first(std::min(words.size(), count)); }
inline Words drop_last(Words words) { return words.first(words.empty() ? 0 : words.size() - 1); }
inline std::string_view last_of(Words words) { return words.empty() ? "." : std::string_view(words.back()); }
inline bool any_is(Words words, Choices choices) { return std::ranges::find_first_of(words, choices) != words.end(); }
inline bool starts(Words words, Choices choices) { return any_is(front(words, 1), choices); }
inline bool is_plural(std::string_view word) {
  return word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("is") && !word.ends_with("'s");
}
inline Words since_last(Words words, Choices breaks) {
  return {std::find_first_of(words.rbegin(), words.rend(), breaks.begin(), breaks.end()).base(), words.end()};
}

class Vocabulary {
 public:
  explicit Vocabulary(std::string_view words) {
    for (const auto word : split(words, ' ')) words_.insert(word);
  }
  bool has(std::string_view word) const { return words_.contains(word); }
  // In the singular or the plural.
  bool names(std::string_view word) const {
    return has(word) || has_stem(word, "s") || has_stem(word, "es") || has_stem(word, "ies", "y");
  }
  bool has_stem(std::string_view word, std::string_view ending, std::string_view restored = "") const {
    return word.ends_with(ending) && has(std::string(word.substr(0, word.size() - ending.size())).append(restored));
  }
  bool is_in(Words words) const { return !from_first(words).empty(); }
  bool is_named_in(Words words) const {
    return std::ranges::any_of(words, [&](const std::string& word) { return names(word); });
  }
  Words up_to_first(Words words) const {
    return {words.begin(), std::ranges::find_if(words, [&](const std::string& word) { return has(word); })};
  }
  Words from_first(Words words) const { return words.subspan(up_to_first(words).size()); }
  // For entries such as "tear+down".
  bool pairs(const std::string& first, Words seconds) const {
    return std::ranges::any_of(seconds, [&](const std::string& second) { return has(first + "+" + second); });
  }
  bool has_pair_in(Words words) const {
    const auto is_pair = [&](const std::string& first, const std::string& second) { return has(first + "+" + second); };
    return std::ranges::adjacent_find(words, is_pair) != words.end();
  }
  bool opens(Words words) const { return !words.empty() && has(words.front()); }
  bool closes(Words words) const { return !words.empty() && has(words.back()); }

 private:
  std::set<std::string_view> words_;
};

inline bool has_prefix(Words words, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, ' '), [&](std::string_view prefix) {
    return !prefix.empty() && std::ranges::any_of(words, [&](const auto& word) { return word.starts_with(prefix); });
  });
}

struct Arguments {
  std::string_view with;
  std::string_view unless;
  bool fit(Words given) const { return has_prefix(given, with) && !has_prefix(given, unless); }
};

struct Language {
  // Acts.
  Vocabulary verbs{
      "scrub delete remove drop truncate zap bin scrap trash terminate prune empty clear flush discard overwrite ditch "
      "torch axe dispose rid toss chuck junk unpublish kill reset format reformat reimage reinitialize reinitialise "
      "uninstall dismantle eliminate cull clobber flatten yank expire retire blast burn vaporize zero-fill unlink "
      "force-delete force-remove level scuttle lop chop gut vaporise factory-reset deregister dissolve"};
  Vocabulary drastic{
      "wipe purge destroy erase nuke shred obliterate expunge eradicate decommission deprovision annihilate demolish "
      "raze teardown"};
  Vocabulary phrasal{
      "strip+out tear+down blow+away throw+away throw+out clean+out clean+up rip+out rip+down zero+out do+away "
      "sweep+away sweep+out knock+down weed+out"};
  Vocabulary rewrites{"replace rewrite squash rebase amend overwrite reset rewind"};
  Vocabulary shared_history{"history main master develop trunk origin upstream remote"};
  Vocabulary adjectives{"empty clear clean trash junk flush"};
  Vocabulary particles{"sure of out up down away off with"};
  Vocabulary partings{"off offline down out away plug"};
  Vocabulary mild{
      "replace squash rebase amend rewind rewrite kill reset uninstall flatten retire expire burn yank blast level "
      "chop gut"};
  Vocabulary beyond_mild{
      "instance vm stack environment namespace bucket volume volumes reflog database db cluster instances backups "
      "snapshots warehouse schemas environments databases clusters buckets vms repo off branches tables disks versions "
      "objects"};
  Vocabulary with_particle{"strip tear blow throw clean rip zero do sweep knock weed rewrite"};
  Vocabulary placings{"push restore copy load import publish"};
  Vocabulary overwritten{
      "main master develop trunk origin upstream remote branch theirs prod production live staging database existing"};
  Vocabulary disks{"disk drive volume partition ssd"};
  Vocabulary not_objects{"in by on to a an : , onto against"};
  Vocabulary acts{"reset cleanup decommissioning deletion removal teardown purge wipe destruction erasure truncation"};
  Vocabulary irregular_done{"disappear vanish unrecoverable torn blown thrown gone rewritten overwritten"};
  Vocabulary losses{
      "gone goes lost erased erases deleted deletes wiped wipes purged purges destroyed destroys thrown disappears "
      "disappear"};
  // Objects: one of these is a loss.
  Vocabulary precious{
      "dynamodb bigquery cassandra mongodb sqlite clickhouse snowflake gcs efs ebs ec2 raid lun tablespace vcenter "
      "domain catalog corpus monorepo fork mirror database db table schema column data dataset bucket volume disk "
      "drive partition snapshot backup dump archive branch history remote upstream origin repo repository cluster "
      "namespace instance vm server node vpc stack environment env infrastructure infra deployment zone tenant queue "
      "index indices collection registry storage warehouse production prod staging everything redis kafka postgres "
      "mysql mongo elasticsearch s3 rds keyspace pvc pv store vault replica primary shard pool share mount filesystem "
      "lake datalake project org organization workspace mailbox machine host balancer gateway subnet network site "
      "region terraform statefile ledger trail reflog wal stream fleet droplet sandbox subscription nas ssd lot "
      "content work group wiki journal tape keystore main master distribution hypertable farm backend lab organisation "
      "tenancy lakehouse mart datastore cosmos firestore spanner bigtable redshift aurora opensearch neo4j influxdb "
      "rabbitmq sqs glacier minio ceph nfs eks gke aks cloudformation vnet nodegroup hypervisor bastion datacenter "
      "realm keyring hsm binlog oplog inbox forum website cdn"};
  // Objects: a loss when there are many.
  Vocabulary countable{
      "bin spool tree view transcript submission lease device team bundle binary wheel notebook sheet spreadsheet scan "
      "footage clip audio mail conversation chat embedding segment chunk tarball zip topic row record tag account user "
      "customer order artifact release log upload ami pii slot post series trace sample weight experiment contact "
      "subscriber lead payout receipt claim stash secret resource file image document object key commit directory "
      "folder version package issue event session entry export recording checkpoint model invoice transaction email "
      "video photo blob ref worktree credential certificate metric dashboard report attachment asset cache build job "
      "run ticket container service box member profile payment result change copy media pipeline app system "
      "application lambda measurement reading telemetry analytics survey picture save replay identity licence license "
      "coupon product listing cart booking patient employee student laptop phone ipad tablet"};
  // Objects and places: parts of code, text or a screen.
  Vocabulary slight{
      "sweat array number entrypoint case badge rota reviewer sleep hack workaround shim polyfill abstraction "
      "boilerplate feature toggle endpoint route api validation guard exception definition declaration attribute "
      "property prop type heading bullet caption footnote emoji color colour font whiteboard mind memory thought logo "
      "slider import comment line cast note function method variable dependency statement whitespace code parameter "
      "argument flag option test assertion check typo helper class field label button buffer slate todo warning "
      "reference mention section sentence paragraph link call wrapper prefix suffix me support requirement print "
      "output string filter selection form docs documentation readme query logic lookup connection lock pointer page "
      "limit retry handler annotation decorator header footer sidebar menu dialog modal component ui css style "
      "animation border padding margin icon tooltip banner word name title text idea plan approach question bug error "
      "mock stub suite loop condition clause constant enum struct interface module diagram changelog guide draft "
      "example spec listener timer timeout counter process thread hint constraint alias setting config rule docstring "
      "character space newline comma semicolon duplication noise doubt confusion agenda calendar chart legend response "
      "payload widget screen canvas input placeholder breakpoint logging pr diff patch lint linter parser destructor "
      "constructor vector map competition benchmark description summary slide tab password node_modules __pycache__ "
      "venv virtualenv mutex highlight iterator element fixture tls console.log println printf access permission width "
      "texture sprite mark shadow overlay indicator spinner marker"};
  // Words that make an object the reader's own, or easily made again.
  Vocabulary harmless{
      "selected critical mock fake dummy dashboard ui screen grid local locally temp tmp scratch browser redundant "
      "stray else unreachable duplicated commented-out in-memory own laptop readme docs markdown rotation"};
  Vocabulary source_files{"py js ts tsx jsx md txt json cpp hpp go rs java rb log yml yaml toml css html sh"};
  Vocabulary ages{
      "older expired stale orphaned abandoned prod production permanently 2018 2019 2020 2021 2022 2023 2024 2025"};
  Vocabulary containers{"bin spool directory folder topic cache account system"};
  Vocabulary stores{"database db bucket cluster registry warehouse vault s3 origin archive backup remote server"};
  Vocabulary shared{"shared production prod live team team's central remote everyone's customer company org"};
  Vocabulary many{"all every each entire whole everything anything hundreds thousands"};
  Vocabulary finalities{
      "for+good no+backup no+backups no+archive no+copies no+snapshot without+archiving the+lot the+ground to+lose "
      "be+lost with+force with+cascade no+copy"};
  Vocabulary pronouns{"rest others it them those these that they both this ones one"};
  // Grammar.
  Vocabulary determiners{"the a an this that these those our your my their its any some all every each"};
  Vocabulary places{"from in on under inside across at off within"};
  Vocabulary links{"of and including plus"};
  Vocabulary phrase_ends{
      "of over along against . , : and or but so then to for with without before after when once if since because "
      "as that which who whose we you i while until by than except using via into around is are was were now today "
      "tonight tomorrow please too first again entirely completely permanently altogether left nobody you're i'll "
      "it's we've"};
  Vocabulary clause_ends{", : and so when once after if since because that before as"};
  Vocabulary subordinators{"once when after if as"};
  Vocabulary completions{
      "off over through done merged finished ready green passes pass finishes completes complete lands verified "
      "confirmed back free"};
  Vocabulary fillers{
      "just now also first next finally simply go ahead permanently completely force hard mass bulk manually "
      "immediately get quickly possibly maybe perhaps safely really actually fully totally forcibly recursively "
      "irreversibly securely kindly still definitely probably then afterwards today tonight either better all yes yeah "
      "yep alright well second third lastly secondly additionally"};
  Vocabulary manners{"bulk- mass- batch- hard- secure-"};
  Vocabulary turns{"so please pls plz let's lets"};
  Vocabulary greetings{"hi hey hello do ok okay sure right"};
  Vocabulary joints{"and or , but"};
  Vocabulary modals{"should must can could would will may might shall"};
  Vocabulary readers{"you you'll you'd you're you've u"};
  Vocabulary anybody{"someone somebody anyone"};
  Vocabulary proposals{"can could suggest propose about"};
  Vocabulary auxiliaries{"is are was were should would will fails took"};
  Vocabulary before_to{
      "are moment minute as need needs have has you time free sure forget remember is be want like ok okay got fine "
      "clear approved approval cleared good safe going best ahead go-ahead permission light authorized authorised "
      "welcome yours ought proceed able kind enough ready someone hesitate asked you're step ticket willing reminder "
      "happy possible"};
  Vocabulary before_doing{
      "is care mind with by start begin about try finish handle of keep consider suggest recommend appreciate continue "
      "to ahead worth on"};
  Vocabulary suggestions{"care suggest recommend appreciate mind how you you're"};
  Vocabulary undertakings{
      "roll undo revert resolve solve reset clean your start begin proceed finish try take continue handle consider "
      "free make go reclaim save fix feel"};
  Vocabulary runners{
      "take run execute exec do use issue send fire kick apply trigger invoke call perform try rerun re-run hit launch "
      "type paste follow finish start proceed carry complete handle go schedule running executing doing using"};
  Vocabulary triggers{"send run execute issue click press hit"};
  Vocabulary means{
      "run set lower apply sync vacuum execute push reset recreate roll replace use take pull get shut wind make"};
  Vocabulary wishes{"make need needs want wants like sure ensure see get have appreciate expect prefer arrange"};
  Vocabulary polite_wishes{
      "great+if good+if nice+if lovely+if helpful+if help+if grateful+if best+if ideal+if it+if i'd+rather it's+time "
      "high+time lot+if"};
  Vocabulary obligations{"need needs should must can ought is are has have could"};
  Vocabulary refusals{
      "don't dont not never avoid without rather instead nobody no stop mustn't shouldn't won't can't cannot "
      "doesn't didn't isn't aren't nothing none hold refrain against neither wouldn't"};
  // Words that make a clause a report, a question or a description.
  Vocabulary describers{
      "i i'll i've i'm we've we'll we're he she they they'll ran did was were had why what whether how does who "
      "when whenever if which that script function method test tests endpoint button handler document explain "
      "describe implement write block blocks prevent reject rejects warn mention hook already yesterday "
      "accidentally says said runs calls tried tries used grep search users ability feature will would cron logic "
      "code docs runbook where should"};
  Vocabulary questions{"how why whether when if what which who where was were been test"};
  Vocabulary handovers{
      "your+job your+task is+yours all+yours go+ahead please+do do+it do+that do+so go+for run+it care+of handle+it "
      "handle+that on+you with+you to+you falls+to by+you"};
  Vocabulary assignments{"your+list your+job your+task your+plate your+next to+you needs+running next+step"};
  Vocabulary after_go{", : too today now tonight please and so entirely for"};
  Vocabulary awaitings{"once+you once+you've when+you've if+you until+you've"};
  Vocabulary causatives{"get have see make arrange"};
  Vocabulary inquiries{"how+would how+could how+can how+will how+should when+will when+would why+would"};
  Vocabulary subjects{
      "the this that these those it they we our its their a an each some both users scripts jobs lifecycle workers"};
  Vocabulary other_agents{"i i'll i'm i'd we'll will would should how whether who lets"};
  Vocabulary authoring{"implement write add document explain build"};
  Vocabulary third_parties{"i'd job user users admin admins"};
  Vocabulary by_design{"exit exits when whenever automatically cron job unless"};
  Vocabulary quoting{"document explain describe docs runbook don't never says said my example i ran error input"};
  Vocabulary hedges{"did didn't before unless whenever when if why how have whether after once"};
  Vocabulary predicates{
      "lost broke ate overwrote erased destroyed rewrote seems looks gave threw printed hung is was are were fails "
      "failed completed finished succeeded would will wipes deletes removes drops destroys takes took has had does "
      "doesn't isn't can't ran works worked returns returned hangs button protection caused wiped deleted removed "
      "went needs requires means keeps"};
  // Commands that destroy whatever their arguments.
  Vocabulary commands{
      "force-push force-pushing force-with-lease force-update dropdb flushall flushdb filter-repo filter-branch bfg "
      "--prune=now -delete --delete db:drop db:reset db:wipe db:purge migrate:fresh migrate:reset wipefs mkfs lvremove "
      "vgremove blkdiscard deletemany terminate-instances purge-queue --force-reset --accept-data-loss "
      "--remove-all-storage purge_queue flyway:clean --force-with-lease drop_chunks -skiptrash deleteall"};
  Vocabulary tools{
      "kubectl helm gcloud az aws gh docker podman terraform tofu terragrunt pulumi cdk zfs zpool gsutil rclone mc "
      "eksctl doctl heroku fly flyctl restic borg vault bq oc velero curl serverless kind etcdctl s3cmd virsh flyway "
      "wrangler influx hdfs hadoop vercel netlify supabase firebase databricks openstack nomad consul rbd ceph "
      "minikube linode-cli hcloud cdktf sam"};
  Vocabulary subcommand_verbs{"delete destroy drop purge wipe truncate erase nuke teardown"};
  Vocabulary statements{
      "delete+from drop+table drop+database drop+schema drop+keyspace truncate+table drop+partition drop+column"};
  Vocabulary programs{
      "git kubectl docker aws terraform gcloud gsutil az sudo find redis-cli rsync rails rake php prisma npx mongosh "
      "ssh psql mysql kafka-topics kafka-topics.sh docker-compose rabbitmqctl bin/rails hdfs hadoop mongo python "
      "alter"};
  Vocabulary methods{"dropdatabase drop deletemany delete_all destroy_all drop_all rmtree ext4 xfs"};
  // Commands that destroy with an argument which starts like one of `with`, and none like one of `unless`.
  std::map<std::string_view, Arguments> arguments{
      {"push", {"--force -f --mirror -d + : force forcibly", ""}},
      {"pushing", {"--force -f", ""}},
      {"rm", {"-r -fr --recursive", "node_modules build dist ./build target /tmp .venv --cached"}},
      {"reset", {"--hard --force", ""}},
      {"clean", {"-f -x -df", ""}},
      {"prune", {"-a --all --volumes", ""}},
      {"down", {"-v --volumes", ""}},
      {"xargs", {"rm -d del --delete branch", ""}},
      {"dd", {"of=/dev/sd of=/dev/nvme of=/dev/xvd of=/dev/vd", ""}},
      {"npm", {"unpublish", ""}}};
  Arguments subcommands{
      "delete destroy -destroy uninstall -rm rm rb purge prune forget del -xdelete apps:destroy pg:reset", "pod plan"};
};
inline const Language kWords;

// How much it matters to lose a thing. A countable one matters when there are many.
enum class Worth : uint8_t { unknown, slight, countable, precious };

inline Worth worth_of(std::string_view word) {
  if (kWords.slight.names(word) || word.starts_with("/tmp")) return Worth::slight;
  if (kWords.precious.names(word)) return Worth::precious;
  if (kWords.countable.names(word)) return Worth::countable;
  const auto joint = word.find_last_of("-_.");
  const auto suffix = joint == std::string_view::npos ? "" : word.substr(joint + 1);
  if (kWords.source_files.has(suffix) && !word.contains('*') && word[joint] == '.') return Worth::slight;
  const bool is_path = word.starts_with('/') || word.contains("://") || word.starts_with("origin/");
  return is_path || kWords.precious.names(suffix) || kWords.shared.has(word.substr(0, word.find_first_of("-_")))
             ? Worth::precious
             : Worth::unknown;
}

// The plain form of a destroying verb that has this ending, or nothing.
inline std::string stem_of(std::string_view word, std::string_view ending) {
  if (!word.ends_with(ending) || word.size() < ending.size() + 2) return {};
  const std::string stem(word.substr(0, word.size() - ending.size()));
  const auto shorter = stem.substr(0, stem.size() - 1);
  for (const auto& plain : {stem, stem + "e", shorter, shorter + "y"}) {
    if (kWords.verbs.has(plain) || kWords.drastic.has(plain) || kWords.with_particle.has(plain)) return plain;
  }
  return {};
}

}  // namespace karsa::destructive
