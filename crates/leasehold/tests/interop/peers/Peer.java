import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Redisson, driven by lines of "VERB KIND NAME [ARGUMENT]". It answers each with one line. */
public final class Peer {
  private static final long WATCHDOG_MS = 4000;

  private Peer() {}

  public static void main(String[] args) throws Exception {
    Config config = new Config().setLockWatchdogTimeout(WATCHDOG_MS).setNettyThreads(2);
    if (args[0].equals("cluster")) {
      config.useClusterServers().addNodeAddress(args[1]).setMasterConnectionMinimumIdleSize(1);
    } else {
      config.useSingleServer().setAddress(args[1]).setConnectionMinimumIdleSize(1);
    }
    RedissonClient client = Redisson.create(config);
    say("ready");
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ", 4);
      try {
        say(obey(words, lock(client, words[1], words[2])));
      } catch (RuntimeException error) {
        say(error.toString());
      }
    }
    System.exit(0);
  }

  private static RLock lock(RedissonClient client, String kind, String name) {
    return switch (kind) {
      case "lock" -> client.getLock(name);
      case "fair" -> client.getFairLock(name);
      case "fenced" -> client.getFencedLock(name);
      case "spin" -> client.getSpinLock(name);
      case "read" -> client.getReadWriteLock(name).readLock();
      case "write" -> client.getReadWriteLock(name).writeLock();
      default -> throw new IllegalArgumentException(kind);
    };
  }

  private static String obey(String[] words, RLock lock) throws Exception {
    switch (words[0]) {
      case "try" -> {
        return lock.tryLock() ? "done" : "busy";
      }
      case "lock" -> lock.lock();
      case "lock-for-an-hour" -> lock.lock(1, TimeUnit.HOURS);
      case "unlock" -> lock.unlock();
      case "force" -> lock.forceUnlock();
      case "count" -> {
        return Integer.toString(count(lock, Path.of(words[3])));
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "done";
  }

  /** Adds to the number in a file until the file "stop" appears beside it. */
  private static int count(RLock lock, Path counter) throws Exception {
    int added = 0;
    for (; !Files.exists(counter.resolveSibling("stop")); added++) {
      lock.lock();
      try {
        String[] counts = Files.readString(counter).split(" ");
        Thread.sleep(1);
        counts[1] = Integer.toString(Integer.parseInt(counts[1]) + 1);
        Files.writeString(counter, String.join(" ", counts));
      } finally {
        lock.unlock();
      }
    }
    return added;
  }

  private static void say(String line) {
    System.out.println("worker says: " + line);
  }
}
