import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.yaml.snakeyaml.Yaml;

/** The driver for Redisson. bench/README.md describes the protocol. */
public final class Driver {
  private static RedissonClient client;

  public static void main(String[] args) throws Exception {
    var lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      // JSON is YAML, and Redisson brings a parser for that.
      var job = new Job(new Yaml().load(line));
      if (job.is("verb", "connect")) {
        connect(job);
        System.out.println("{}");
      } else if (job.is("verb", "disconnect")) {
        client.shutdown(0, 1, SECONDS);
        System.out.println("{}");
      } else {
        System.out.println(new Run(job).report());
      }
    }
    System.exit(0);
  }

  private static void connect(Job job) {
    var config = new Config();
    if (job.is("cluster", "true")) {
      config.useClusterServers().addNodeAddress(job.text("url"));
    } else {
      config.useSingleServer().setAddress(job.text("url"));
    }
    client = Redisson.create(config);
  }

  private record Job(Map<String, Object> fields) {
    String text(String key) {
      return fields.get(key).toString();
    }

    boolean is(String key, String value) {
      return text(key).equals(value);
    }

    long number(String key) {
      return ((Number) fields.get(key)).longValue();
    }
  }

  /** One task's handle on one name, with Redisson's blocking and async calls. */
  private interface Handle {
    void acquire() throws InterruptedException;

    void release();

    CompletionStage<?> acquireAsync();

    CompletionStage<?> releaseAsync();
  }

  private record Lock(RLock lock, long owner) implements Handle {
    public void acquire() {
      lock.lock();
    }

    public void release() {
      lock.unlock();
    }

    public CompletionStage<?> acquireAsync() {
      return lock.lockAsync(owner);
    }

    public CompletionStage<?> releaseAsync() {
      return lock.unlockAsync(owner);
    }
  }

  /** The expirable semaphore is the one whose permits return when a holder dies. */
  private static final class Permit implements Handle {
    private final RPermitExpirableSemaphore semaphore;
    private String id;

    Permit(String name) {
      semaphore = client.getPermitExpirableSemaphore(name);
    }

    public void acquire() throws InterruptedException {
      id = semaphore.acquire(30, SECONDS);
    }

    public void release() {
      semaphore.release(id);
    }

    public CompletionStage<?> acquireAsync() {
      return semaphore.acquireAsync(30, SECONDS).thenAccept(granted -> id = granted);
    }

    public CompletionStage<?> releaseAsync() {
      return semaphore.releaseAsync(id);
    }
  }

  private static final class Run {
    private final Job job;
    private final String kind, names;
    private final long start, window, hold, holdSpread, pause, everyone;
    private final boolean once;
    private final AtomicInteger errors = new AtomicInteger();
    private final CountDownLatch running;

    Run(Job job) {
      this.job = job;
      kind = job.is("library", "redisson-fair") ? "fair" : job.text("kind");
      names = job.text("names");
      once = job.is("once", "true");
      start = job.number("start");
      window = job.number("window");
      hold = job.number("hold");
      holdSpread = job.number("holdSpread");
      pause = job.number("pause");
      everyone = job.number("processes") * job.number("tasks");
      running = new CountDownLatch((int) job.number("tasks"));
    }

    long now() {
      return System.nanoTime() - start;
    }

    String report() throws InterruptedException {
      var tasks = new ArrayList<Task>();
      for (long i = 0; i < job.number("tasks"); i++) {
        var task = new Task(job.number("process") * job.number("tasks") + i);
        tasks.add(task);
        if (kind.equals("permit")) {
          client
              .getPermitExpirableSemaphore(job.text("prefix") + task.pick())
              .trySetPermits((int) job.number("limit"));
        }
        if (job.is("style", "threads")) {
          new Thread(task::runBlocking).start();
        } else {
          after(-now()).thenRun(task::runAsync);
        }
      }
      running.await(window + job.number("grace") - now(), NANOSECONDS);
      var out = new StringBuilder();
      tasks.forEach(task -> task.print(out));
      return out + "{\"errors\":" + errors + "}";
    }

    static CompletableFuture<Void> after(long nanos) {
      var timer = new CompletableFuture<Void>();
      if (nanos <= 0) {
        timer.complete(null);
        return timer;
      }
      return timer.completeOnTimeout(null, nanos, NANOSECONDS);
    }

    void sleep(long nanos) {
      for (long end = now() + nanos; nanos > 0; nanos = end - now()) {
        LockSupport.parkNanos(nanos);
      }
    }

    private final class Task {
      private final long id;
      /** Name, shared, asked, granted, freed. The last stays open while the task waits. */
      private final List<long[]> cycles = new ArrayList<>();
      private long[] current = {-1, 0};
      private Handle handle;

      Task(long id) {
        this.id = id;
      }

      void runBlocking() {
        try {
          sleep(-now());
          while (goesOn()) {
            open().acquire();
            long granted = now();
            sleep(holdTime());
            close(granted).release();
            sleep(pause);
          }
          finish(null);
        } catch (InterruptedException | RuntimeException error) {
          finish(error);
        }
      }

      void runAsync() {
        if (!goesOn()) {
          finish(null);
          return;
        }
        open()
            .acquireAsync()
            .thenCompose(
                acquired -> {
                  long granted = now();
                  return after(holdTime()).thenCompose(held -> close(granted).releaseAsync());
                })
            .thenCompose(released -> after(pause))
            .whenComplete(
                (paused, error) -> {
                  if (error == null) {
                    runAsync();
                  } else {
                    finish(error);
                  }
                });
      }

      boolean goesOn() {
        return now() < window && (!once || cycles.isEmpty());
      }

      long holdTime() {
        return hold + ThreadLocalRandom.current().nextLong(holdSpread + 1);
      }

      long pick() {
        return switch (names) {
          case "own" -> id;
          case "fresh" -> id + cycles.size() * everyone;
          case "skewed" -> (long) Math.pow(1000, ThreadLocalRandom.current().nextDouble());
          default -> 0;
        };
      }

      synchronized Handle open() {
        long index = pick();
        boolean shared =
            switch (kind) {
              case "read", "permit" -> true;
              case "mostlyRead" -> ThreadLocalRandom.current().nextInt(10) != 0;
              default -> false;
            };
        if (index != current[0] || shared != (current[1] == 1)) {
          String name = job.text("prefix") + index;
          handle = kind.equals("permit") ? new Permit(name) : new Lock(lock(name, shared), id);
        }
        current = new long[] {index, shared ? 1 : 0, now(), -1, -1};
        cycles.add(current);
        return handle;
      }

      RLock lock(String name, boolean shared) {
        return switch (kind) {
          case "mutex" -> client.getLock(name);
          case "fair" -> client.getFairLock(name);
          case "read", "mostlyRead" -> {
            var both = client.getReadWriteLock(name);
            yield shared ? both.readLock() : both.writeLock();
          }
          case "several" ->
              client.getMultiLock(
                  client.getLock(name + "a"), client.getLock(name + "b"), client.getLock(name + "c"));
          default -> throw new IllegalArgumentException("Redisson has no " + kind);
        };
      }

      synchronized Handle close(long granted) {
        current[3] = granted;
        current[4] = now();
        return handle;
      }

      void finish(Throwable error) {
        if (error != null && errors.incrementAndGet() == 1) {
          System.err.println("redisson: " + error);
        }
        running.countDown();
      }

      synchronized void print(StringBuilder out) {
        for (long[] cycle : cycles) {
          for (long field : cycle) {
            out.append(field).append(' ');
          }
          out.append('\n');
        }
      }
    }
  }
}
