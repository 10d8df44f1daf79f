//! A network namespace for each pod, all on one bridge. The stores and the bots are on the bridge
//! itself.

use std::process::Command;

pub(super) const BRIDGE: &str = "10.77.0.1";

/// One namespace.
#[derive(Clone, Copy)]
pub(super) struct Host(usize);

fn run(line: &str) {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap())
        .args(words)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "`{line}` has failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

pub(super) fn make_bridge() {
    // `ip netns` keeps its names in /run/netns. Mount a fresh one, which only this process sees,
    // since it has its own mount namespace.
    std::fs::create_dir_all("/run/netns").unwrap();
    run("mount -t tmpfs none /run/netns");
    run("ip link set lo up");
    run("ip link add mesh up type bridge");
    run(&format!("ip address add {BRIDGE}/24 dev mesh"));
}

impl Host {
    pub(super) fn make(number: usize) -> Self {
        run(&format!("ip netns add pod{number}"));
        run(&format!(
            "ip link add pod{number} up master mesh type veth peer name eth0 netns pod{number}"
        ));
        let host = Self(number);
        for command in [
            "link set lo up",
            "link set eth0 up",
            &format!("address add {}/24 dev eth0", host.address()),
        ] {
            run(&format!("ip -n pod{number} {command}"));
        }
        host
    }

    pub(super) fn address(self) -> String {
        format!("10.77.0.{}", 10 + self.0)
    }

    /// A command that runs this program in the namespace.
    pub(super) fn command(self) -> Command {
        let mut command = Command::new("ip");
        command
            .args(["netns", "exec", &format!("pod{}", self.0)])
            .arg(std::env::current_exe().unwrap());
        command
    }

    /// Takes the host off the bridge, so that its packets vanish silently, or puts it back.
    pub(super) fn set_isolated(self, is_isolated: bool) {
        run(&format!(
            "ip link set pod{} {}",
            self.0,
            if is_isolated {
                "nomaster"
            } else {
                "master mesh"
            }
        ));
    }

    /// Starts to drop the packets that match on one of nftables' hooks, or stops dropping any.
    pub(super) fn set_dropping(self, hook: &str, matching: &str, is_dropping: bool) {
        self.set_rule(hook, &format!("{matching} drop"), is_dropping);
    }

    pub(super) fn set_rule(self, hook: &str, rule: &str, is_on: bool) {
        let nft = format!("ip netns exec pod{} nft", self.0);
        if is_on {
            run(&format!("{nft} add table ip chaos"));
            run(&format!(
                "{nft} add chain ip chaos faults {{ type filter hook {hook} priority 0 ; }}"
            ));
            run(&format!("{nft} add rule ip chaos faults {rule}"));
        } else {
            run(&format!("{nft} delete table ip chaos"));
        }
    }

    pub(super) fn set_cut_from(self, address: &str, is_cut: bool) {
        run(&format!(
            "ip -n pod{} route {} blackhole {address}",
            self.0,
            if is_cut { "add" } else { "del" }
        ));
    }
}
