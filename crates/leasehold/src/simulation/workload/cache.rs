//! Reading and writing a database through the cache. A value is the database's version.

use std::cell::Cell;
use std::time::Duration;

use super::{Actor, OnDrop};
use crate::simulation::scene::{chance, ms, pick, up_to};
use crate::{Cache, LoadError, Lookup};

const KEYS: &[&str] = &["tree", "tree", "tree", "menu"];
const TTL: Duration = ms(300);

impl Actor {
    pub(super) async fn use_cache(&self) {
        let stale = if self.scene.plan.serves_stale { ms(1000) } else { Duration::ZERO };
        let (cache, key) = (self.client.cache::<u64>("shop", TTL).serve_stale(stale), pick(KEYS));
        let floor = self.scene.referee().floor(key);
        let version = match fastrand::u32(..10) {
            0..2 => return self.write(&cache, key).await,
            2 => match self.expect(cache.get(key)).await {
                Some(Lookup::Hit(version)) => Some(version),
                _ => None,
            },
            _ => self.get_or_load(&cache, key).await,
        };
        self.scene.note(format_args!("p{} reads {version:?} from {key}", self.process));
        if let Some(version) = version {
            self.scene.referee().check_value(key, version, floor);
        }
    }

    async fn write(&self, cache: &Cache<u64>, key: &'static str) {
        let floor = self.scene.referee().write(key);
        if self.expect(cache.invalidate(key)).await.is_some() {
            self.scene.note(format_args!("p{} has invalidated {key}: {floor:?}", self.process));
            self.scene.referee().invalidated(key, floor);
        }
    }

    async fn get_or_load(&self, cache: &Cache<u64>, key: &'static str) -> Option<u64> {
        let (scene, process, arrived) = (&*self.scene, self.process, self.scene.now());
        let (_use, loaded_at) = (self.using(key, Duration::ZERO), Cell::new(None));
        let loader = async || {
            scene.note(format_args!("p{process} loads {key}"));
            let version = scene.referee().begin_load(key, process, arrived);
            let _load = OnDrop(|| scene.referee().end_load(key, process, arrived));
            scene.sleep(up_to(ms(pick(&[0, 20, 100, 100, 100, 100, 500, 4000])))).await;
            loaded_at.set(Some(scene.now()));
            if chance(0.1) {
                Err("the database failed")
            } else {
                Ok(chance(0.9).then_some(version))
            }
        };
        match cache.get_or_load(key, loader).await {
            Ok(version) => {
                if let (Some(at), Some(_)) = (loaded_at.get(), version) {
                    // Lives are jittered by a tenth.
                    scene.referee().stored(key, arrived, at + TTL.mul_f64(0.89));
                }
                return version;
            }
            Err(LoadError::Cache(error)) => self.explain(&error, arrived),
            Err(LoadError::Failed(_) | LoadError::FailedElsewhere(_)) => {}
        }
        None
    }
}
